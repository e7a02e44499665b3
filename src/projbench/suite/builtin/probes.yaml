description: What a layout hides or invents, and how stable it is; PCA is the control
probes: [impostor, poison, outlier, simplex, seeds, more_rows, perplexity]
datasets: [digits]  # for the last three; the others have their own
methods: [tsne, 'tsne[init=random]', umap, nnp, ssnp, ae, pca]
metrics: [trustworthiness]
