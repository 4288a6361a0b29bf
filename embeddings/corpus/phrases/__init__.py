"""Phrases: words that occur together often enough to become one token, such as new_york."""

from embeddings._migrations import former_names

__getattr__ = former_names(__name__)
