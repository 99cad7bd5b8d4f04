"""Changing a frozen StyleGAN's faces and measuring that, for the study, probes and stimuli."""
