"""AB-MCTS with node aggregation."""
