"""One module per command of `perceptlab`."""
