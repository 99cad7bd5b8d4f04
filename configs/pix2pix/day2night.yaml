# Webcam scenes from day to night, for the paper's 17 epochs.
base: pix2pix
data:
  dataset: day2night
trainer:
  max_epochs: 17
  check_val_every_n_epoch: 1
