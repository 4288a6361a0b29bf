"""Phrases: words that occur together often enough to become one token, such as new_york."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    """The first release's pickles look for these classes here. Importing them at once would be a circle."""
    if name not in ("Phrases", "FrozenPhrases", "_JoinedCorpus"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.learning"), name)
