description: 'SSNP paper, Figure 10: projection time up to a million rows'
datasets: [mnist]
# The authors' scripts, which made the tables, use a linear bottleneck, Glorot and L2 = 0.5.
methods:
  - ssnp[name=SSNP(Km),labels=kmeans,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ae[name=AE,recipe=paper]
  - nnp[name=NNP,recipe=paper]
  - umap[name=UMAP,compatibility_layout=true,n_epochs=500,mode=trained]
  - tsne[name=t-SNE]
sizes: [1k, 10k, 100k, 300k, 1M]
train_size: 10k
timeout: 3600
