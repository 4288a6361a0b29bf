"""Messages in their reader's words: keywords in Python, and flags in the shell."""

import contextlib
import shlex
import sys
import warnings
from collections.abc import Iterator, Mapping

from embeddings.errors import EmbeddingsWarning, without_secrets

_NO_VALUE: object = object()
# The running command's flags, and whether each takes a value. Of the whole process, since any thread may
# word a message.
_flags: Mapping[str, bool] | None = None


def setting(name: str, value: object = _NO_VALUE) -> str:
    """A setting as its reader would write it. Ask when the message is made, not on import.

    call                          Python                shell
    setting("min_count")          min_count             --min-count
    setting("min_count", ...)     min_count=            --min-count
    setting("on_error", "skip")   on_error='skip'       --on-error skip
    setting("header", False)      header=False          --no-header
    """
    flags, flag = _flags or {}, "--" + name.replace("_", "-")
    if value in (False, 0) and f"--no-{flag[2:]}" in flags:
        return f"--no-{flag[2:]}"
    if flag not in flags:
        return name if value is _NO_VALUE else f"{name}=" if value is ... else f"{name}={value!r}"
    if value is _NO_VALUE or value is ... or not flags[flag]:
        return flag
    return f"{flag} {'none' if value is None else shlex.quote(str(value))}"


def advice(python: str, shell: str) -> str:
    """For a fix that differs by more than a setting's spelling, such as a call against a command."""
    return shell if in_the_shell() else python


def counted(number: int, noun: str) -> str:
    """As in "1 text" and "2,000 texts"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_the_shell() -> bool:
    return _flags is not None


@contextlib.contextmanager
def advising_the_shell(flags: Mapping[str, bool] | None) -> Iterator[None]:
    global _flags
    before, _flags = _flags, flags
    try:
        yield
    finally:
        _flags = before


def warn(message: str, category: type[Warning] = EmbeddingsWarning) -> None:
    """Warn in the name of the line that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("embeddings."):
        frame, level = frame.f_back, level + 1
    warnings.warn(without_secrets(message), category, stacklevel=level)
