"""AB-MCTS with a mixed model."""
