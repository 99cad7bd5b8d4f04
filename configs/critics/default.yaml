# Heads for A and B on frozen VGG-Face, whose fc7 features are C.
model:
  class_path: lit_modules.critics.Critics
  init_args:
    backbone: vgg16-fc7
    weights: vgg-face
data:
  class_path: datamodules.critics.CriticsData
  init_args:
    batch_size: 32
    eval_batch_size: 32
callbacks:
  critics: {class_path: perceptlab.callbacks.critics.CriticScores}
monitor: val/bare_auc
mode: max
trainer:
  max_epochs: 20
