from embeddings.training.cluster.reading import file_parts, is_read_by_workers  # noqa: F401  # FORWARD
