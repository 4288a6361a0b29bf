from embeddings.io.streams import (
    clean_error,  # noqa: F401  # FORWARD
    clean_logs,  # noqa: F401  # FORWARD
)
