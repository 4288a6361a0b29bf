from embeddings.io.vector_files.vector_input import open_vectors  # noqa: F401  # FORWARD
