from embeddings.training.engines import SharedTables  # noqa: F401  # FORWARD
