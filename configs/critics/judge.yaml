# The ResNet18 that scores makeup removal. No generator is trained against it.
base: critics
model:
  backbone: resnet18
  weights: imagenet
  input_size: 96
  train_from: layer2
  negatives: 0.0
  backbone_lr: 0.0005
trainer:
  max_epochs: 4
