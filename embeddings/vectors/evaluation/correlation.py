from embeddings.vectors.evaluation.benchmarks import Correlation  # noqa: F401  # FORWARD
