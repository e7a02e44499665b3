description: 'NNP paper, Table 8: architectures'
published: nnp-table8
datasets: [mnist]
methods:
  - tsne[name=t-SNE]
  - name: NNP
    method: nnp
    recipe: paper
    loss: mse
    noise_after: 0
    architecture:
      - small-straight
      - small-bottleneck
      - small-wide
      - medium-straight
      - medium-bottleneck
      - medium-wide
      - large-straight
      - large-bottleneck
      - large-wide
sizes: 10k
train_size: [2k, 5k, 10k, 20k]
rank_among: unseen  # as the paper does, at any size
k: [7, 6]  # 6 gives neighbourhood hit with the point itself counted
timeout: 3600
