"""Fitting, resuming, evaluating and predicting: the only code that builds a Trainer."""
