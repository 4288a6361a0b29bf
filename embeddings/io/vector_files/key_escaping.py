"""Keys that a format cannot hold: refused, escaped on request, or, if integers, written as text."""

import re
from collections import Counter
from collections.abc import Sequence

from embeddings._messages import setting
from embeddings._types import Key
from embeddings.errors import InputError, SettingError
from embeddings.io.vector_files.vector_table import VectorTable

_SURROGATES = "\ud800-\udfff"  # not text, so UTF-8 has no bytes for them
ONE_FIELD = re.compile(f"[ \t-\r\0{_SURROGATES}]|\\A\ufeff|\\A\\Z")
ONE_CELL = re.compile(f"[\t\n\r\0{_SURROGATES}]|\\A\\s|\\A\\Z")
ANY_TEXT = re.compile(f"[{_SURROGATES}]")
KEY_NAME = re.compile(
    r"(word|token|term|key|node|item|name|label|entity|vocab|index|id)s?(_?id)?", re.IGNORECASE
)
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")  # as Python writes one, so that no two keys become the same


def writable_keys(
    keys: Sequence[Key], forbidden: re.Pattern[str], format_name: str, escape: bool, prefix: str = ""
) -> list[str]:
    """The keys as distinct strings. `escape` writes a forbidden character as in a URL: a space as %20."""
    names = [f"{prefix}{key}" for key in keys]
    bad = [row for row, name in enumerate(names) if forbidden.search(name)]
    if bad and not escape:
        raise InputError(
            f"The {format_name} format cannot hold {len(bad):,} of the keys, such as {names[bad[0]]!r:.60}. "
            f"Rename them, or have their spaces and like characters escaped with {setting('escape', True)}."
        )
    for row in bad:
        names[row] = forbidden.sub(_percent_escaped, names[row])
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise InputError(f"Two keys would both be written as {name!r:.60}. Rename one of them.")
    return names


def with_integer_keys(table: VectorTable, name: str) -> VectorTable:
    """Other keys, such as word2vec's </s>, stay strings."""
    keys = [int(key) if isinstance(key, str) and INTEGER.fullmatch(key) else key for key in table.keys]
    if keys and all(isinstance(key, str) for key in keys):
        raise SettingError(
            f"No key of {name} is an integer: the first is {keys[0]!r:.60}. "
            f"Leave out {setting('integer_keys', True)}."
        )
    return table._replace(keys=keys)


def refuse_integer_keys(name: str, integer_keys: bool) -> None:
    if integer_keys:
        raise SettingError(f"{name} fixes the type of its keys. Leave out {setting('integer_keys', True)}.")


def _percent_escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogatepass") or b"\0")
