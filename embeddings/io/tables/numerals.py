from embeddings.io.tables.cells import (
    looks_numeric,  # noqa: F401  # FORWARD
    readings,  # noqa: F401  # FORWARD
)
