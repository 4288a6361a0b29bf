from embeddings.corpus.scanner import Source  # noqa: F401  # FORWARD
