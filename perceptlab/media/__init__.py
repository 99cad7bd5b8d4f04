"""Finding and decoding the files that users bring."""
