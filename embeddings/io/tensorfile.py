from embeddings.io.model_file import (
    is_tensor_file,  # noqa: F401  # FORWARD
    peek_kind,  # noqa: F401  # FORWARD
    pending_check,  # noqa: F401  # FORWARD
    write_stacked,  # noqa: F401  # FORWARD
)
