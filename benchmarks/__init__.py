"""Timings and reference levels for the docs. Run them with `python -m benchmarks.NAME`."""
