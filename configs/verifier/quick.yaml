# VGG16 from ImageNet, taught by FaceNet, in minutes on two cores.
base: verifier
model:
  backbone: vgg16
  weights: imagenet
  input_size: 64
  teacher: facenet-casia-webface
  backbone_lr: 0.0001
data:
  size: 160
  batch_size: 32
trainer:
  max_epochs: 6
  check_val_every_n_epoch: 2
