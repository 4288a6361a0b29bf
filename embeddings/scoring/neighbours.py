"""For the pickles of release 0.1.0."""

from embeddings.search.neighbours import ResidentTable  # noqa: F401
