from embeddings.training.recipe import for_update  # noqa: F401  # FORWARD
