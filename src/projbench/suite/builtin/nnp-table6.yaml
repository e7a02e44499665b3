description: 'NNP paper, Table 6: loss functions'
published: nnp-table6
datasets: [mnist]
methods:
  - tsne[name=t-SNE]
  - {name: NNP, method: nnp, recipe: paper, architecture: standard, noise_after: 0, loss: [logcosh, mae, mse]}
  - {name: Huber, method: nnp, recipe: paper, architecture: standard, noise_after: 0, loss: huber, huber_delta: [1, 5, 10, 20, 30]}
sizes: 10k
train_size: [2k, 5k, 10k, 20k]
rank_among: unseen  # as the paper does, at any size
k: [7, 6]  # 6 gives neighbourhood hit with the point itself counted
timeout: 3600
