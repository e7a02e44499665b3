description: 'SSNP paper, Table 6: real data'
published: ssnp-table6
datasets: [mnist, fashion-mnist, har, reuters]
# The authors' scripts, which made the tables, use a linear bottleneck, Glorot and L2 = 0.5.
methods:
  - ssnp[name=SSNP(GT),labels=given,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(Km),labels=kmeans,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(AG),labels=agglomerative,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(AP),labels=affinity,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(DB),labels=dbscan,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(GMM),labels=gmm,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(SC),labels=spectral,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ae[name=AE,recipe=paper]
  - nnp[name=NNP,recipe=paper]
  - tsne[name=t-SNE]
  - umap[name=UMAP,compatibility_layout=true,n_epochs=500]
  - mds[name=MDS]
  - isomap[name=Isomap]
sizes: 5k
train_size: 5k
max_train_share: 0.6  # Reuters has 8,432 rows
score_on: training
k: [7, 2]  # 2 gives the paper's neighbourhood hit, which counts the point itself among 3
timeout: 3600
