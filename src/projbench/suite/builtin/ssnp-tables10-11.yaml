description: 'SSNP paper, Tables 10 and 11, Figure 11: inverse projection and classification'
published: ssnp-tables10-11
datasets: [mnist, fashion-mnist, har, reuters]
# The authors' scripts, which made the tables, use a linear bottleneck, Glorot and L2 = 0.5.
methods:
  - ssnp[name=SSNP(GT),labels=given,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ssnp[name=SSNP(Km),labels=kmeans,recipe=paper,bottleneck=linear,init=glorot,l2=0.5]
  - ae[name=AE,recipe=paper]
sizes: [1k, 5k]
train_size: 5k
max_train_share: 0.6  # Reuters has 8,432 rows
score_on: [training, unseen]
metrics: [inverse_mse, label_accuracy]
