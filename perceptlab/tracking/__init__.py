"""Where a run's numbers and pictures go: its history file, and Weights & Biases."""
