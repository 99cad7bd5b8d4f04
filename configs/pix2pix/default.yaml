# The best recipe we know for facades at 256 px, on a GPU.
model:
  class_path: lit_modules.pix2pix.Pix2Pix
  init_args:
    dropout: 0.0
    statistics: running
    discriminator: projected
    l1_weight: 20.0
    feature_weight: 10.0
    lr: 0.001
data:
  class_path: datamodules.pix2pix.Pix2PixData
  init_args:
    dataset: facades
    batch_size: 8
callbacks:
  pixels: {class_path: perceptlab.callbacks.pixels.PixelScores}
  kid: {class_path: perceptlab.callbacks.realism.Kid}
  fid: {class_path: perceptlab.callbacks.realism.Fid}
  grid: {class_path: perceptlab.callbacks.grid.SampleGrid}
  som: {class_path: perceptlab.callbacks.som.SomStudy}
monitor: val/kid_dinov2  # L1 would reward blur
trainer:
  max_epochs: 200
  check_val_every_n_epoch: 10
