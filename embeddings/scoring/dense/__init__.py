"""Dense models and best-subset regression."""

from embeddings._migrations import former_names

__getattr__ = former_names(__name__)
