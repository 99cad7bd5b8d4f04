"""One LightningModule per task. Checkpoints store these class paths."""
