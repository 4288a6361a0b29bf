"""Importing an optional dependency, or naming the command that installs it."""

import importlib
from typing import Any

from embeddings.errors import MissingExtraError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, which the extra named `extra` installs. `purpose` opens the error message."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}, which cannot be imported ({error}). "
            f'Install it from the project\'s folder with: pip install ".[{extra}]"'
        ) from error
