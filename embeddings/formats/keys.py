"""Keys that a format cannot hold: refused, or escaped on request."""

import re
from collections import Counter
from collections.abc import Sequence

from embeddings.errors import InputError
from embeddings.storage.keys import Key

_SURROGATES = "\ud800-\udfff"  # not text, so UTF-8 has no bytes for them
ONE_FIELD = re.compile(f"[ \t-\r\0{_SURROGATES}]|\\A\ufeff|\\A\\Z")
ONE_CELL = re.compile(f"[\t\n\r\0{_SURROGATES}]|\\A\\s|\\A\\Z")
ANY_TEXT = re.compile(f"[{_SURROGATES}]")


def writable_keys(
    keys: Sequence[Key], forbidden: re.Pattern[str], format_name: str, escape: bool, prefix: str = ""
) -> list[str]:
    """The keys as distinct strings. `escape` writes a forbidden character as in a URL: a space as %20."""
    names = [f"{prefix}{key}" for key in keys]
    bad = [row for row, name in enumerate(names) if forbidden.search(name)]
    if bad and not escape:
        raise InputError(
            f"The {format_name} format cannot hold {len(bad):,} of the keys, such as {names[bad[0]]!r:.60}. "
            "Rename them, or have their spaces and like characters escaped (escape=True, --escape)."
        )
    for row in bad:
        names[row] = forbidden.sub(_percent_escaped, names[row])
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise InputError(f"Two keys would both be written as {name!r:.60}. Rename one of them.")
    return names


def _percent_escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode("utf-8", "surrogatepass") or b"\0")
