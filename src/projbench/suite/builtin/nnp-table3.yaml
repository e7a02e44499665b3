description: 'NNP paper, Table 3: L1 and L2 penalties'
published: nnp-table3
datasets: [mnist]
methods:
  - tsne[name=t-SNE]
  - {name: NNP, method: nnp, recipe: paper, architecture: standard, loss: mse, noise_after: 0, l1: [0, 0.001, 0.01, 0.1]}
  - {name: NNP, method: nnp, recipe: paper, architecture: standard, loss: mse, noise_after: 0, l2: [0, 0.001, 0.01, 0.1]}
sizes: 10k
train_size: [2k, 5k, 10k, 20k]
rank_among: unseen  # as the paper does, at any size
k: [7, 6]  # 6 gives neighbourhood hit with the point itself counted
timeout: 3600
