"""The flags that say how to read the table of fit, score and regress."""

import argparse
from typing import Any


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading the table").add_argument
    add("--encoding", metavar="NAME", help="such as cp1251 (default: detected)")
    add("--errors", choices=("strict", "replace", "ignore"), default="strict", help="on undecodable bytes")
    add("--delimiter", metavar="CHAR", help="between cells; 'tab' for a tab (default: detected)")
    add("--no-header", action="store_true", help="the table has no header: its columns are 1, 2, ...")
    add("--on-error", choices=("raise", "skip"), default="raise", help="on a row with the wrong cells")


def table_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keywords for open_table, of which those left to detection are absent."""
    from embeddings.storage.decoding import check_decoding

    check_decoding(arguments.encoding, arguments.errors)
    settings = {
        "encoding": arguments.encoding,
        "errors": arguments.errors,
        "delimiter": "\t" if arguments.delimiter in ("tab", "\\t") else arguments.delimiter,
        "header": False if arguments.no_header else None,
        "on_error": arguments.on_error,
    }
    return {name: value for name, value in settings.items() if value is not None}
