description: 'NNP paper, Table 9: the best settings together'
published: nnp-table9
datasets: [mnist]
methods:
  - tsne[name=t-SNE]
  - {name: NNP, method: nnp, recipe: paper, architecture: [standard, large-bottleneck]}
sizes: 10k
train_size: [2k, 5k, 10k, 20k]
rank_among: unseen  # as the paper does, at any size
k: [7, 6]  # 6 gives neighbourhood hit with the point itself counted
timeout: 3600
