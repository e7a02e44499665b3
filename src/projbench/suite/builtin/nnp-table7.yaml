description: 'NNP paper, Table 7: noise after and before the teacher'
published: nnp-table7
datasets: [mnist]
methods:
  - tsne[name=t-SNE]
  - {name: NNP, method: nnp, recipe: paper, architecture: standard, loss: mse, noise_after: [0, 0.001, 0.01]}
  - {name: NNP, method: nnp, recipe: paper, architecture: standard, loss: mse, noise_after: 0, noise_before: [0, 0.001, 0.01]}
sizes: 10k
train_size: [2k, 5k, 10k, 20k]
rank_among: unseen  # as the paper does, at any size
k: [7, 6]  # 6 gives neighbourhood hit with the point itself counted
timeout: 3600
