from embeddings.io.vector_files.vector_input import (
    KeyCodec,  # noqa: F401  # FORWARD
    VectorTable,  # noqa: F401  # FORWARD
    cut_short,  # noqa: F401  # FORWARD
    distinct,  # noqa: F401  # FORWARD
    first_bad_row,  # noqa: F401  # FORWARD
)
