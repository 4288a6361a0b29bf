"""Type names that every layer uses."""

import os
from collections.abc import Iterable
from typing import IO, Any

PathLike = str | os.PathLike[str]
PathOrFile = PathLike | IO[Any]

Key = str | int

# What models train on: a Corpus, or any iterable of token lists or of TaggedDocuments.
CorpusLike = Iterable[Iterable[object]]
# What can be embedded: those, and raw strings too. None and NaN stand for a missing text.
TextsLike = Iterable[str | Iterable[object] | float | None]
PAIR_COLUMNS = ("question", "answer")  # of a table of pairs
