"""Writing a set of generated faces for an experiment."""
