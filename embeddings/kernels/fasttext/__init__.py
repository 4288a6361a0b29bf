"""Scoring texts with the classifiers that fastText wrote."""
