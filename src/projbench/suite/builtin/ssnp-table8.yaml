description: 'SSNP paper, Table 8: network settings'
published: ssnp-table8
datasets: [mnist]
# One setting at a time, from the base that the table's repeated row shows: ReLU, Glorot, no L2.
methods:
  - {name: SSNP(GT), method: ssnp, recipe: paper, labels: given, bottleneck: [leaky_relu, relu, sigmoid, tanh], init: glorot}
  - {name: SSNP(GT), method: ssnp, recipe: paper, labels: given, bottleneck: relu, init: glorot, epochs: [2, 3, 5, 10, 20]}
  - {name: SSNP(GT), method: ssnp, recipe: paper, labels: given, bottleneck: relu, init: [glorot, he, uniform]}
  - {name: SSNP(GT), method: ssnp, recipe: paper, labels: given, bottleneck: relu, init: glorot, l2: [0, 0.1, 0.5, 1]}
  - {name: SSNP(Km), method: ssnp, recipe: paper, labels: kmeans, bottleneck: [leaky_relu, relu, sigmoid, tanh], init: glorot}
  - {name: SSNP(Km), method: ssnp, recipe: paper, labels: kmeans, bottleneck: relu, init: glorot, epochs: [2, 3, 5, 10, 20]}
  - {name: SSNP(Km), method: ssnp, recipe: paper, labels: kmeans, bottleneck: relu, init: [glorot, he, uniform]}
  - {name: SSNP(Km), method: ssnp, recipe: paper, labels: kmeans, bottleneck: relu, init: glorot, l2: [0, 0.1, 0.5, 1]}
sizes: 5k
train_size: 5k
score_on: training
k: [7, 2]  # 2 gives the paper's neighbourhood hit, which counts the point itself among 3
timeout: 3600
