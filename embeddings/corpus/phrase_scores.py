"""For the pickles of release 0.1.0."""

from embeddings.corpus.phrases.scores import npmi_scorer, original_scorer  # noqa: F401
