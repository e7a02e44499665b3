description: All five families on small data; needs no network, GPU or cluster
datasets: [digits, manifolds]
methods: [nnp, ssnp, ae, tsne, umap, pca]
sizes: [500, 1k, 1.7k]
train_size: 2k
repeats: 1
