# Seconds, on drawings, with no download.
base: pix2pix/original
model:
  weights: random
  width: 8
  depth: 4
  discriminator_width: 8
  discriminator_depth: 2
  lr: 0.005
data:
  demo: true
  size: 32
  batch_size: 4
  eval_batch_size: 4
callbacks:
  kid: null
  fid: null
  som: {size: 3, seeds: 3}
monitor: val/l1
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 4
