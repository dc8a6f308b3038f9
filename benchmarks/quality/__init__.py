"""How few calls a search policy needs to reach a given score: `python -m benchmarks.quality`."""
