description: 'SSNP paper, Table 9: setup time'
published: ssnp-table9
datasets: [mnist]
# The authors' scripts, which made the tables, use a linear bottleneck, Glorot and L2 = 0.5.
methods:
  - ssnp[name=SSNP(GT),labels=given,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(Km),labels=kmeans,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(AG),labels=agglomerative,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ae[name=AE,recipe=paper]
  - umap[name=UMAP,compatibility_layout=true,n_epochs=500]
  - tsne[name=t-SNE]
  - nnp[name=NNP,recipe=paper,epochs=10]
sizes: 10k
train_size: 10k
