"""The base of every data module: samples, splits, the cache and the order of batches."""
