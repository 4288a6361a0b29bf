"""What a command puts out: results for people and for programs, files and logs."""

import argparse
import contextlib
import json
import logging
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from embeddings.errors import SettingError
from embeddings.io.output import check_writable
from embeddings.io.tables.escaping import printable

_MOST_CLASSES_SHOWN = 10
_SHOWN_CHARACTERS = 100


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def check_output(output: str, *inputs: object, kinds: Collection[str] = ()) -> None:
    """Fail before the long work if the writer would refuse the file. `kinds` are in io/output_guard.py."""
    if output in ("-", ""):
        raise SettingError("This output cannot go to standard output. Give -o the name of a file.")
    check_writable(output, inputs, kinds)


@contextlib.contextmanager
def without_logs(*names: str) -> Iterator[None]:
    """For a job that trains models of its own, whose counts and sizes would only confuse."""
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, names):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)
        yield


def print_json(result: object) -> None:
    print(json.dumps(_finite(result), indent=2))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def opening(text: str) -> str:
    """As much of a text as fits a table's line."""
    line = " ".join(text.split(maxsplit=_SHOWN_CHARACTERS)[:_SHOWN_CHARACTERS])
    return line if len(line) <= _SHOWN_CHARACTERS else line[: _SHOWN_CHARACTERS - 3] + "..."


def print_section(header: Sequence[object], rows: Iterable[Iterable[object]]) -> None:
    """A table that stands apart from what is above it, unless it has no rows."""
    if body := [list(row) for row in rows]:
        print()
        print_table([header, *body])


def print_metrics(metrics: dict[str, Any], rows_name: str) -> None:
    """A dense model's metrics, for people."""
    figures = [(name, metrics.get(name, math.nan)) for name in ("accuracy", "log_loss", "auc", "rmse")]
    shown = [(name, f"{value:.4g}") for name, value in figures if not math.isnan(value)]
    print_table([(rows_name, f"{metrics['rows']:,}"), *shown])
    if 0 < len(classes := metrics.get("classes", ())) <= _MOST_CLASSES_SHOWN:
        counts = zip(classes, metrics["confusion_matrix"], strict=True)
        rows = ([name, *(f"{n:.10g}" for n in row)] for name, row in counts)
        print_section(["true \\ predicted", *classes], rows)


def _finite(value: object) -> object:
    """JSON has no NaN, so an undefined figure becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
