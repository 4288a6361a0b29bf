"""Where the first release's pickles look for this class."""

from embeddings.models.settings import Options

__all__ = ["Options"]
