"""# FORWARD: see spelling.py."""

from embeddings._migrations import former_names
from embeddings.vectors.spelling import plain_key as plain_key

__getattr__ = former_names(__name__)
