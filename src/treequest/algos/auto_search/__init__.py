"""AutoSearch: `tracker` turns trials into `evidence`, `features` names it, and `network` rates the options."""
