"""Training a text encoder: passages, the start of its rows, and its learner."""
