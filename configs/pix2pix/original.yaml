# Isola et al. (2017), as its PyTorch implementation trains it.
base: pix2pix
model:
  dropout: 0.5
  statistics: image
  discriminator: patchgan
  l1_weight: 100.0
  feature_weight: 0.0
  lr: 0.0002
data:
  batch_size: 1
