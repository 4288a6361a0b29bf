from embeddings.scoring.neighbours.cosines import lengths, unit  # noqa: F401  # FORWARD
