"""For the pickles of release 0.1.0."""

from embeddings.devices.backends import NumpyDevice  # noqa: F401
