"""Named by the first release's pickles of a Corpus."""

from embeddings.corpus.sources.files import File, is_read_once

__all__ = ["File", "is_read_once"]
