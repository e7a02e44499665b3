description: 'SSNP paper, Table 5: synthetic blobs'
published: ssnp-table5
datasets:
  - {dataset: blobs, features: 100, classes: [5, 10], spread: [1.3, 3.9, 9.1]}
  - {dataset: blobs, features: 700, classes: [5, 10], spread: [1.6, 4.8, 11.2]}
# The authors' scripts, which made the tables, use a linear bottleneck, Glorot and L2 = 0.5.
methods:
  - ae[name=AE,recipe=paper]
  - tsne[name=t-SNE]
  - umap[name=UMAP,compatibility_layout=true,n_epochs=500]
  - ssnp[name=SSNP(Km),labels=kmeans,recipe=paper,bottleneck=linear,init=glorot,l2=0.5,clusters_per_class=1]
sizes: 5k
train_size: 5k
score_on: training
k: [7, 2]  # 2 gives the paper's neighbourhood hit, which counts the point itself among 3
timeout: 3600
