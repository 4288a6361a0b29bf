from embeddings.corpus.encoder import ReadPlan  # noqa: F401  # FORWARD
