"""Two real problems to try the library on: one needs no model, and one needs any chat model."""
