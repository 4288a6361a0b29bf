from embeddings.io.vector_files.vector_input import (
    INTEGER,  # noqa: F401  # FORWARD
    refuse_integer_keys,  # noqa: F401  # FORWARD
    with_integer_keys,  # noqa: F401  # FORWARD
)
from embeddings.io.vector_files.writers import (
    ANY_TEXT,  # noqa: F401  # FORWARD
    ONE_FIELD,  # noqa: F401  # FORWARD
    writable_keys,  # noqa: F401  # FORWARD
)
