description: 'NNP paper, Table 4: max-norm'
published: nnp-table4
datasets: [mnist]
methods:
  - tsne[name=t-SNE]
  - {name: NNP, method: nnp, recipe: paper, architecture: standard, loss: mse, noise_after: 0, max_norm: [0, 1, 2, 3]}
sizes: 10k
train_size: [2k, 5k, 10k, 20k]
rank_among: unseen  # as the paper does, at any size
k: [7, 6]  # 6 gives neighbourhood hit with the point itself counted
timeout: 3600
