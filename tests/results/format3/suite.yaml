name: custom
description: ''
datasets:
- digits
- blobs[features=4]
label: null
distance: euclidean
methods:
- pca
- tsne[perplexity=50]
sizes:
- 30
train_size:
- 20
max_train_share: 0.5
score_on:
- unseen
workers: []
probes: []
repeats: 1
seed: 0
device: auto
accelerator: null
resources: {}
threads: null
timeout: 600.0
queue_timeout: 900.0
memory_limit_gb: null
metrics:
- trustworthiness
- continuity
- neighborhood_hit
- knn_recall
- shepard_correlation
- stress
- inverse_mse
- label_accuracy
k:
- 7
queries: null
published: null
