name: probes
description: What a layout hides or invents, and how stable it is; PCA is the control
datasets:
- digits
label: null
distance: euclidean
methods:
- tsne
- tsne[init=random]
- umap
- nnp
- ssnp
- ae
- pca
sizes: null
train_size:
- 10000
max_train_share: 0.5
score_on:
- unseen
rank_among: all
workers: []
probes:
- impostor
- poison
- outlier
- simplex
- seeds
- more_rows
- perplexity
repeats: 3
seed: 0
device: auto
accelerator: null
resources: {}
threads: 1
timeout: 600
queue_timeout: 900
memory_limit_gb: null
metrics:
- trustworthiness
k:
- 7
queries: null
published: null
