"""AutoSearch: `tracker` keeps the `evidence`, `guards` limit the options, and a `network` rates their `features`."""
