# Recognisable facades at 128 px in minutes on two cores.
base: pix2pix
model:
  width: 24
  depth: 5
  discriminator_depth: 2
data:
  size: 128
  batch_size: 4
callbacks:
  fid: null
trainer:
  max_epochs: 20
  check_val_every_n_epoch: 5
