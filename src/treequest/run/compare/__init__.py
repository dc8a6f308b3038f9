"""Several algorithms on the same problems under the same limits: their curves, and what one saves over another."""
