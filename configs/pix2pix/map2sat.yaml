# The maps set: maps to aerial photos.
base: pix2pix
data:
  dataset: map2sat
