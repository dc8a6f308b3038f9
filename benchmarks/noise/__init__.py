"""Second looks against fixed numbers of repeats, on simulated problems with noisy scores."""
