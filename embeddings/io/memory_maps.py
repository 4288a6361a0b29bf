from embeddings.io.stored_objects import releasing_maps  # noqa: F401  # FORWARD
