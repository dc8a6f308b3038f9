"""Posteriors alone: numbers and a Generator in, draws out. Nothing here knows a tree."""
