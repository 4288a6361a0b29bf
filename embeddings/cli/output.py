"""Results on standard output, for people and for programs."""

import argparse
import json
import math
import os
from collections.abc import Iterable, Sequence
from typing import Any

from embeddings.errors import SettingError
from embeddings.storage.atomic import check_writable


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def check_output(output: str, *inputs: Any) -> None:
    """Fail before the long work if the file cannot be written, or is one of the inputs."""
    if output in ("-", ""):
        raise SettingError("This output cannot go to standard output. Give -o the name of a file.")
    for path in inputs if os.path.isfile(output) else ():
        if isinstance(path, str) and os.path.isfile(path) and os.path.samefile(path, output):
            raise SettingError(f"The output would overwrite the input {path}. Choose another name.")
    check_writable(output)


def print_json(result: Any) -> None:
    print(json.dumps(_finite(result), indent=2))


def print_table(rows: Iterable[Sequence[Any]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def printable(value: Any) -> str:
    """Users' text with its control characters escaped, so that it cannot drive the terminal."""
    joiners = "\u200c\u200d"  # part of ordinary spelling in Persian and the Indic scripts
    return "".join(c if c.isprintable() or c in joiners else ascii(c)[1:-1] for c in str(value))


def _finite(value: Any) -> Any:
    """JSON has no NaN, so an undefined figure becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
