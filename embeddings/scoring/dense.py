"""For the pickles of release 0.1.0."""

from embeddings.dense.model import DenseModel  # noqa: F401
