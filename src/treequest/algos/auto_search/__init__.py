"""AutoSearch: a `reader` feeds each problem's `evidence` to one `model`, from which `rating` weighs the next calls."""
