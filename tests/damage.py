"""What happens to files on their way: they are cut, or a line is added, dropped or changed."""

import warnings

from hypothesis import settings
from hypothesis import strategies as st

from embeddings import EmbeddingsError

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@st.composite
def damaged(draw, data, lines):
    """`data` with one fault. `lines` is the strategy for what is put in."""
    parts = data.splitlines(keepends=True)
    fault = draw(st.sampled_from(["cut", "added", "dropped", "changed"]))
    if fault == "cut":
        return data[: draw(st.integers(0, len(data) - 1))]
    place = draw(st.integers(0, len(parts) - (fault != "added")))
    parts[place : place + (fault != "added")] = [] if fault == "dropped" else [draw(lines) + b"\n"]
    return b"".join(parts)


def outcome(read):
    """The result, or None after our own error, and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = read()
        except EmbeddingsError:
            result = None
    return result, [str(warning.message) for warning in caught]
