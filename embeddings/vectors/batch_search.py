from embeddings.vectors.queries import ResidentVectors  # noqa: F401  # FORWARD
