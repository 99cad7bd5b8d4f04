# Heads on the first three blocks of an ImageNet VGG16, whose features are C.
base: critics
model:
  backbone: vgg16-pool3
  weights: imagenet
  input_size: 64
  lr: 0.0002
trainer:
  max_epochs: 3
