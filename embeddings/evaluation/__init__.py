"""Analogy and word-pair scores."""
