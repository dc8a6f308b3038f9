"""Refit the weights of AutoSearch: `python -m benchmarks.quality.fit`."""
