from embeddings.scoring.neighbours.exact import as_probabilities  # noqa: F401  # FORWARD
