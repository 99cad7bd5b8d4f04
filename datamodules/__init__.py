"""One DataModule per task. Checkpoints store these class paths."""
