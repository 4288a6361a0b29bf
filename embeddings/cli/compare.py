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
    "runs": "how often to train on each corpus, and as often with the documents shuffled (default: 5)",
    "min_count": "compare only words that occur this often in each corpus (default: 20)",
    "neighbours": "how many neighbours of a word to list from each corpus (default: 5)",
    "vector_size": "the number of dimensions (default: 100)",
    "window": "the most context words on each side of a word (default: 5)",
    "epochs": "passes over the corpus in each training (default: 5)",
    "seed": "the random seed for training and shuffling (default: 1)",
    "workers": "the number of threads (default: every usable core)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="the first corpus")
    add("new", metavar="NEW", nargs="?", help="the second corpus, unless --old and --new select both in OLD")
    for side in ("old", "new"):
        described = f"take the rows with this value in this column as the {side} corpus"
        add(f"--{side}", dest=f"{side}_rows", help=described, **WHERE)
    add("--topn", type=int, default=20, metavar="N", help="how many words to show; 0 for all (default: 20)")
    add("--plot", metavar="PICTURE", help="draw those words in a .png, .svg or .pdf file")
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
        raise SettingError(
            "Name a second corpus, or select two groups of rows with --old COL=VALUE --new COL=VALUE."
        )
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
