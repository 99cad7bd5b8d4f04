"""The base classes of a task, and a run's folder and checkpoints."""
