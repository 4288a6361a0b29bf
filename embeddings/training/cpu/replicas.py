from embeddings.training.replicas import Replicas  # noqa: F401  # FORWARD
