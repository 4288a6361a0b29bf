from embeddings.vectors.evaluation.benchmarks import Analogies  # noqa: F401  # FORWARD
