"""What the tasks share: commands, runs, data handling, callbacks, metrics and networks."""
