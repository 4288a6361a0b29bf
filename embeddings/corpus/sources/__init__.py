"""Where documents come from: one class for each kind of source."""

from embeddings._migrations import former_names

__getattr__ = former_names(__name__)
