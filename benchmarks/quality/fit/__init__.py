"""Refit the priors of AutoSearch: `python -m benchmarks.quality.fit`."""
