"""Metrics as pure functions, with no knowledge of Lightning or W&B."""
