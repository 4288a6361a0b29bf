from embeddings.vectors.packing import write_pipeline_beside  # noqa: F401  # FORWARD
