"""Learning a text classifier's weights, and choosing how."""
