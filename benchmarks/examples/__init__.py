"""Scoring on examples, beside GEPA."""
