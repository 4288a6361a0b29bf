from embeddings.training.schedule import Validation  # noqa: F401  # FORWARD
