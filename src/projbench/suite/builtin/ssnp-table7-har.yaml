description: 'SSNP paper, Table 7: clustering parameters, on HAR'
published: ssnp-table7-har
datasets: [har]
# The authors' scripts, which made the tables, use a linear bottleneck, Glorot and L2 = 0.5.
methods:
  - method: ssnp[name=SSNP(DB),labels=dbscan,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
    eps: [1.9, 2.1, 2.3, 2.5, 2.7]
  - method: ssnp[name=SSNP(Km),labels=kmeans,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
    n_clusters: [3, 6, 9, 12, 18]
sizes: 5k
train_size: 5k
score_on: training
k: [7, 2]  # 2 gives the paper's neighbourhood hit, which counts the point itself among 3
timeout: 3600
