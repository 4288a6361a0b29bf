"""embeddings compare: words by how far they moved between two corpora."""

import argparse
from typing import TYPE_CHECKING

from embeddings._checks import whole_number
from embeddings.cli.corpus_options import WHERE, add_corpus_arguments, corpus_from_arguments
from embeddings.cli.printing import add_json_argument, check_output, print_json, print_table, without_logs
from embeddings.errors import SettingError

if TYPE_CHECKING:
    from embeddings.corpus.corpus import Corpus

_COUNTS = {
    "runs": "trainings of each side, and as many with the documents shuffled (5)",
    "min_count": "compare words that each side has so often (20)",
    "neighbours": "to list for each side (5)",
    "vector_size": "as for train --effort none",
    "window": "likewise",
    "epochs": "likewise",
    "seed": "likewise",
    "workers": "likewise",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="a corpus")
    add("new", metavar="NEW", nargs="?", help="another, unless --old and --new part the first")
    for side in ("old", "new"):
        add(f"--{side}", dest=f"{side}_rows", help="--where, for this side", **WHERE)
    add("--topn", type=int, default=20, metavar="N", help="words to show (20); 0 for all")
    add("--plot", metavar="PICTURE", help="draw them in a .png, .svg or .pdf file")
    for name, described in _COUNTS.items():
        add(f"--{name.replace('_', '-')}", type=int, metavar="N", default=argparse.SUPPRESS, help=described)
    add_json_argument(parser)
    add_corpus_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.corpus.inputs import files_of
    from embeddings.io.figures import new_figure
    from embeddings.io.output_guard import PLOT
    from embeddings.tasks import pictures
    from embeddings.tasks.comparing import compare

    topn = whole_number("topn", arguments.topn, 0) or None
    if arguments.new is None and not (arguments.old_rows and arguments.new_rows):
        raise SettingError("Name a second corpus, or part this one with --old COL=VALUE --new COL=VALUE.")
    old = _side(arguments, arguments.old, arguments.old_rows)
    new = _side(arguments, arguments.new or arguments.old, arguments.new_rows)
    if arguments.plot is not None:
        new_figure(arguments.plot)
        check_output(arguments.plot, *files_of(old), *files_of(new), kinds=[PLOT])
    settings = {name: value for name, value in vars(arguments).items() if name in _COUNTS}
    with without_logs("embeddings.models", "embeddings.corpus.truncation"):
        found = compare(old, new, **settings)
    if arguments.json:
        totals = {name: getattr(found, name) for name in ("mean_change", "mean_control", "threshold")}
        counts = {"compared": len(found), "flagged": len(found.flagged)}
        print_json({**totals, **counts, "words": [each._asdict() for each in found[:topn]]})
    else:
        print(
            f"{len(found):,} words compared, and {len(found.flagged):,} flagged (*). The mean change is "
            f"{found.mean_change:.2f}, and {found.mean_control:.2f} with the documents shuffled.\n"
        )
        table = [["word", "score", "change", "seed interval", "control", "old neighbours", "new neighbours"]]
        for each in found[:topn]:
            figures = [f"{each.change:.2f}", f"{each.low:.2f}-{each.high:.2f}", f"{each.control:.2f}"]
            near = [" ".join(map(str, side)) for side in (each.old_neighbours, each.new_neighbours)]
            table.append([str(each.word), f"{each.score:.1f}{'*' * each.flagged}", *figures, *near])
        print_table(table)
        print(
            "\nThe interval is over training seeds, not over documents. Other documents could give a change "
            "outside it."
        )
    if arguments.plot is not None:
        found.plot(arguments.plot, min(topn or len(found), pictures.MOST_CHANGES))


def _side(arguments: argparse.Namespace, path: str, rows: list[tuple[str, str]] | None) -> "Corpus":
    shared = arguments.where or []
    if both := {column for column, _ in shared} & {column for column, _ in rows or ()}:
        raise SettingError(f"--where and a side both name {min(both)!r}. Give its values to the sides only.")
    own = argparse.Namespace(**vars(arguments) | {"where": shared + (rows or [])})
    return corpus_from_arguments([path], own)
