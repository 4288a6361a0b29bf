from embeddings.io.output import (
    PARTIAL_SUFFIX,  # noqa: F401  # FORWARD
    FileInUseError,  # noqa: F401  # FORWARD
    OpenedFile,  # noqa: F401  # FORWARD
    atomic_write,  # noqa: F401  # FORWARD
    check_writable,  # noqa: F401  # FORWARD
)
