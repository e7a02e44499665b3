description: 'SSNP paper, Table 7: clustering parameters, on MNIST'
published: ssnp-table7-mnist
datasets: [mnist]
# The authors' scripts, which made the tables, use a linear bottleneck, Glorot and L2 = 0.5.
methods:
  - method: ssnp[name=SSNP(DB),labels=dbscan,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
    eps: [6.1, 6.3, 6.5, 6.7, 6.9]
  - method: ssnp[name=SSNP(Km),labels=kmeans,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
    n_clusters: [5, 10, 15, 20, 30]
sizes: 5k
train_size: 5k
score_on: training
k: [7, 2]  # 2 gives the paper's neighbourhood hit, which counts the point itself among 3
timeout: 3600
