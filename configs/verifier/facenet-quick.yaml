# The same in minutes on two cores.
base: verifier/facenet
model:
  weights: facenet-casia-webface
