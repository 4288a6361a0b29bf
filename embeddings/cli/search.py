"""embeddings search: an index's best documents for each query."""

import argparse

from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, opening, print_json, print_table
from embeddings.errors import SettingError
from embeddings.io.tables.escaping import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("index", metavar="INDEX", help="a file that `embeddings index` wrote")
    add(
        "texts",
        nargs="*",
        metavar="QUERY",
        help="each query gets its own results, so put quotes around one that has several words",
    )
    add(
        "--queries",
        metavar="FILE",
        help="read more queries from this file, one on each line; '-' reads standard input",
    )
    add(
        "--topn", type=int, default=10, metavar="N", help="the number of results for each query (default: 10)"
    )
    add(
        "--allowed",
        metavar="FILE",
        help="list only the documents whose tags are in this file, one on each line",
    )
    add("--exclude", metavar="FILE", help="never list the documents whose tags are in this file")
    flags.add_supply_argument(parser)
    flags.add_device_argument(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.io.decoding import read_lines
    from embeddings.tasks.querying import KeyList, search_index

    lines = list(map(str.strip, read_lines(arguments.queries))) if arguments.queries else []
    while lines and not lines[-1]:  # others keep their place, for a program that pairs results with lines
        lines.pop()
    queries = [*arguments.texts, *lines]
    if not queries:
        raise SettingError("Give at least one QUERY, or a file of them with --queries.")
    allowed, exclude = (path and KeyList(path) for path in (arguments.allowed, arguments.exclude))
    index = flags.load_index(arguments.index, arguments.supply)
    found = search_index(index, queries, arguments.topn, allowed, exclude, arguments.device)
    results = list(zip(queries, found, strict=True))
    if arguments.json:
        print_json([{"query": query, "hits": [hit._asdict() for hit in hits]} for query, hits in results])
        return
    for place, (query, hits) in enumerate(results):
        print("\n" * (place > 0) + printable(query))
        print_table(
            [("", f"{hit.score:6.3f}", hit.tag, opening(hit.text)) for hit in hits] or [("", "no hits")]
        )
