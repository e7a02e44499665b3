name: scaling
description: Time, memory and quality from a thousand rows to a million
datasets:
- mnist
- manifolds
label: null
distance: euclidean
methods:
- nnp
- ssnp
- ae
- tsne
- umap
- pca
sizes:
- 1000
- 3000
- 10000
- 30000
- 70000
- 300000
- 1000000
train_size:
- 10000
max_train_share: 0.5
score_on:
- unseen
rank_among: all
workers: []
probes: []
repeats: 1
seed: 0
device: auto
accelerator: null
resources: {}
threads: null
timeout: 600.0
queue_timeout: 900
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
