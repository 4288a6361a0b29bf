"""Dense models and best-subset regression."""
