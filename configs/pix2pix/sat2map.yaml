# The maps set: aerial photos to maps.
base: pix2pix
data:
  dataset: sat2map
