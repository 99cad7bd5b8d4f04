"""Settings, run folders, checkpoints, resuming, tracking and speed."""
