description: Time, memory and quality from a thousand rows to a million
datasets: [mnist, manifolds]
methods: [nnp, ssnp, ae, tsne, umap, pca]
sizes: [1k, 3k, 10k, 30k, 70k, 300k, 1M]
timeout: 300
