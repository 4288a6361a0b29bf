from embeddings.vectors.evaluation.benchmarks import WordRows  # noqa: F401  # FORWARD
