# Scores a folder of N_real_A, N_fake_B and N_real_B pictures: evaluate.py pix2pix/results --on DIR
base: pix2pix
model:
  class_path: lit_modules.pix2pix.Pix2PixResults
data:
  class_path: datamodules.pix2pix.Pix2PixResultsData
