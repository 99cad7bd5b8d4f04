# Webcam scenes from night to day, for the paper's 17 epochs.
base: pix2pix
data:
  dataset: night2day
trainer:
  max_epochs: 17
  check_val_every_n_epoch: 1
