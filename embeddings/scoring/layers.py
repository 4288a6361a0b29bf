"""For the pickles of release 0.1.0."""

from embeddings.dense.layers import Layer, Preparation  # noqa: F401
