# A search that learns from its trials, and stops the poor ones early.
search: tpe
samples: 16
metric: test/accuracy
mode: max
asha: {max_t: 2, reduction_factor: 2}
space:
  lr: {loguniform: [1e-3, 0.5]}
  momentum: {uniform: [0, 0.95]}
  batch: {choice: [32, 64, 256]}
  epochs: 2
