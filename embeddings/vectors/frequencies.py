from embeddings.vectors.averaging import (
    known_counts,  # noqa: F401  # FORWARD
    likely_counts,  # noqa: F401  # FORWARD
    zipf_counts,  # noqa: F401  # FORWARD
)
