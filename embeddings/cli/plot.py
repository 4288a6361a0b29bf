"""embeddings plot: the training history, or a map of words or documents."""

import argparse
import logging
from pathlib import Path
from typing import Any

from embeddings._checks import whole_number
from embeddings.cli.model_option import add_model_argument, find_key, load_model, vectors_of
from embeddings.cli.output import check_output
from embeddings.errors import InputError, SettingError

logger = logging.getLogger(__name__)

_FORMATS = (".png", ".svg", ".pdf")
_DEFAULT_POINTS = 100
_MOST_POINTS = 5000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It draws the history, unless an option asks for a map or the file has no history."
    add_model_argument(parser)
    parser.add_argument("-o", "--output", required=True, metavar="PICTURE", help="a .png, .svg or .pdf file")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--words", nargs="+", metavar="WORD", help="map these words")
    chosen.add_argument(
        "--documents", nargs="*", metavar="TAG", help="map these documents, or the first ones"
    )
    parser.add_argument("--top", type=int, metavar="N", help=f"map the first N keys ({_DEFAULT_POINTS})")
    parser.add_argument(
        "--neighbours", type=int, metavar="N", help="add each chosen key's N nearest, in its colour"
    )
    parser.add_argument("--method", choices=["pca", "tsne"], help="how to flatten the vectors (pca)")


def run(arguments: argparse.Namespace) -> None:
    from embeddings.cli import pictures

    if Path(arguments.output).suffix.lower() not in _FORMATS:
        raise SettingError(
            f"The picture's name must end in {', '.join(_FORMATS)}; {arguments.output} does not."
        )
    named = arguments.words or arguments.documents
    if arguments.top is not None and named:
        raise SettingError("Give either --top or a list of keys, not both.")
    if arguments.neighbours is not None and not named:
        raise SettingError(
            "--neighbours needs the keys to start from: give --words, or tags after --documents."
        )
    check_output(arguments.output, arguments.model)
    figure = pictures.new_figure()
    model, title = load_model(arguments), Path(arguments.model).name
    map_options = (arguments.words, arguments.documents, arguments.top, arguments.method)
    if getattr(model, "history", None) and all(option is None for option in map_options):
        pictures.draw_history(figure, model.history, title)
    else:
        vectors = vectors_of(model, arguments, documents=arguments.documents is not None)
        groups = _choose_keys(
            vectors, named, arguments, getattr(model, "pipeline", None) if arguments.words else None
        )
        if not 2 <= len(groups) <= _MOST_POINTS:
            raise InputError(
                f"A map takes from 2 to {_MOST_POINTS:,} keys, and this one has {len(groups):,}."
            )
        pictures.draw_map(figure, groups, vectors._vectors_of(groups), arguments.method or "pca", title)
    pictures.save_figure(figure, arguments.output)
    logger.info("Wrote %s.", arguments.output)


def _choose_keys(
    vectors: Any, named: list[str] | None, arguments: argparse.Namespace, pipeline: Any
) -> dict[Any, Any]:
    """Each key to draw, and the chosen key whose group it is in, or None where there are no groups."""
    if not named:
        top = (
            _DEFAULT_POINTS
            if arguments.top is None
            else whole_number("--top", arguments.top, 2, _MOST_POINTS)
        )
        return dict.fromkeys(vectors.index_to_key[:top])
    keys = [find_key(vectors, typed, pipeline) for typed in named]
    if not arguments.neighbours:
        return dict.fromkeys(keys)
    groups = {key: key for key in keys}
    rows, _ = vectors.search(keys, whole_number("--neighbours", arguments.neighbours, 0, _MOST_POINTS), "cpu")
    for rank in rows.T.tolist():  # a key near several goes to the one that ranks it highest
        for key, row in zip(keys, rank, strict=True):
            groups.setdefault(vectors.index_to_key[row], key)
    return groups
