from embeddings.models.doc2vec import nearest_tags  # noqa: F401  # FORWARD
