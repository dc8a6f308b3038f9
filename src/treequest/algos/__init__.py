"""The ask/tell engine (`base`) and one selection rule per algorithm."""
