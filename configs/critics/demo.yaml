# Seconds, on drawn faces, with no download.
base: critics
model:
  backbone: test_resnet
  weights: random
  input_size: 32
  train_from: null
  lr: 0.01
  backbone_lr: 0.005
data:
  demo: true
  size: 32
  batch_size: 16
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 12
