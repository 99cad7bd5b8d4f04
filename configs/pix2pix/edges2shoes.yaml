# Edge drawings to shoes, for the paper's 15 epochs.
base: pix2pix
data:
  dataset: edges2shoes
trainer:
  max_epochs: 15
  check_val_every_n_epoch: 1
