from embeddings.vectors.evaluation.benchmarks import WordPairs  # noqa: F401  # FORWARD
