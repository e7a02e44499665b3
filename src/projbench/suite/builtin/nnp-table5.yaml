description: 'NNP paper, Table 5: optimisers'
published: nnp-table5
datasets: [mnist]
methods:
  - tsne[name=t-SNE]
  - {name: Adam, method: nnp, recipe: paper, architecture: standard, loss: mse, noise_after: 0}
  - {name: SGD, method: nnp, recipe: paper, architecture: standard, loss: mse, noise_after: 0, optimizer: sgd, learning_rate: [0.01, 0.001]}
sizes: 10k
train_size: [2k, 5k, 10k, 20k]
rank_among: unseen  # as the paper does, at any size
k: [7, 6]  # 6 gives neighbourhood hit with the point itself counted
timeout: 3600
