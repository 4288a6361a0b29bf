"""Texts as the bytes that fastText sees, and its bytes as text."""

import codecs

from embeddings.errors import InputError, SettingError, WrongTypeError
from embeddings.io.vector_files.vector_input import KeyDecodeError
from embeddings.kernels.fasttext.tokens import END_OF_LINE

LINE_END = b" " + END_OF_LINE + b" "


def as_bytes(text: str) -> bytes:
    if not isinstance(text, str):
        raise WrongTypeError(f"A text must be a str, not {type(text).__name__}: {text!r:.60}.")
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # half of a surrogate pair, as JSON can hold
        return text.encode("utf-8", "surrogatepass")


def as_texts_bytes(texts: list[str]) -> list[bytes]:
    try:
        return list(map(str.encode, texts))
    except (TypeError, UnicodeEncodeError):
        return list(map(as_bytes, texts))


def as_line(text: str) -> bytes:
    """One line, with its end."""
    try:
        data = str.encode(text)
    except (TypeError, UnicodeEncodeError):
        data = as_bytes(text)
    if "\n" in text:
        raise several_lines()
    return data + LINE_END


def several_lines() -> InputError:
    return InputError("fastText processes one line at a time (remove '\\n'): use text.replace('\\n', ' ').")


def line_tokens(data: bytes) -> list[bytes]:
    return data.replace(b"\n", LINE_END).replace(b"\0", b" ").split()


def as_text(entry: bytes, on_unicode_error: str) -> str:
    try:
        return entry.decode("utf-8", on_unicode_error)
    except UnicodeDecodeError as error:
        message = f"The model's {entry!r:.60} is not valid UTF-8. Allow it with on_unicode_error='replace'."
        raise KeyDecodeError(message, error) from None


def check_error_handler(on_unicode_error: str) -> None:
    try:
        codecs.lookup_error(on_unicode_error)
    except (LookupError, TypeError):
        raise SettingError(
            f"on_unicode_error must be such as 'strict', 'replace' or 'ignore', not {on_unicode_error!r}."
        ) from None
