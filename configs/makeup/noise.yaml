# A check that the GAN alone can draw bare faces. Look at the grids, and at test/kid_dinov2.
base: makeup/original
model:
  noise: true
  depth: 5
  bare_weight: 0.0
  valid_weight: 0.0
  identity_weight: 0.0
  pair_weight: 0.0
callbacks:
  identity: null
monitor: null
