"""embeddings plot: the training history, the position weights, or a map of words or documents."""

import argparse
import logging
from pathlib import Path

from embeddings._checks import whole_number
from embeddings.cli import flags
from embeddings.cli.printing import check_output
from embeddings.errors import SettingError
from embeddings.io.output_guard import PLOT
from embeddings.io.streams import source_name

logger = logging.getLogger(__name__)

_DEFAULT_POINTS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It draws the training history, unless a flag asks for a map or the file has no history."
    flags.add_model_argument(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="PICTURE", help="the .png, .svg or .pdf file to write"
    )
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--words", nargs="+", metavar="WORD", help="draw a map of these words")
    chosen.add_argument(
        "--documents",
        nargs="*",
        metavar="TAG",
        help="draw a map of the documents with these tags; if you give none, of the first documents",
    )
    chosen.add_argument(
        "--positions", action="store_true", help="draw the position weights of a positional model"
    )
    add = parser.add_argument
    add(
        "--top",
        type=int,
        metavar="N",
        help=f"draw a map of the first N words or documents (default: {_DEFAULT_POINTS})",
    )
    add(
        "--neighbours",
        type=int,
        metavar="N",
        help="also draw the N nearest neighbours of each chosen word or document, in its colour",
    )
    add(
        "--method",
        choices=["pca", "tsne"],
        help="how to project the vectors onto two dimensions (default: pca)",
    )


def run(arguments: argparse.Namespace) -> None:
    from embeddings.io import figures
    from embeddings.models.base import Model
    from embeddings.models.inspection import own_table
    from embeddings.tasks import pictures
    from embeddings.tasks.querying import chosen_vectors
    from embeddings.vectors.key_filters import find_key

    figure = figures.new_figure(arguments.output)
    if named := arguments.words or arguments.documents:
        flags.refuse(arguments, ["top"], "goes without a list of keys. Give one or the other.")
    else:
        flags.refuse(arguments, ["neighbours"], "needs keys to start from: --words, or --documents TAG.")
    if arguments.positions:
        flags.refuse(arguments, ["top", "method"], "is for a map. With --positions, leave it out.")
    check_output(arguments.output, arguments.model, kinds=[PLOT])
    top = _DEFAULT_POINTS if arguments.top is None else arguments.top
    whole_number("top", top, 2, pictures.MOST_POINTS)
    neighbours = whole_number("neighbours", arguments.neighbours or 0, 0, pictures.MOST_POINTS)
    model, title = flags.load_vectors(arguments), Path(source_name(arguments.model)).name
    wants_map = arguments.words or arguments.top or arguments.method or arguments.documents is not None
    if arguments.positions:
        if (weights := own_table(model, "position_weights")) is None:
            raise SettingError("--positions needs a model trained with --model positional.")
        pictures.draw_positions(figure, weights, title)
    elif isinstance(model, Model) and model.history and not wants_map:
        pictures.draw_history(figure, model.history, title)
    else:
        vectors = chosen_vectors(model, documents=arguments.documents is not None)
        pipeline = model.pipeline if arguments.words else None
        keys = [find_key(vectors, typed, pipeline) for typed in named or ()] or vectors.index_to_key[:top]
        pictures.draw_map(figure, vectors, keys, neighbours, arguments.method or "pca", title)
    figures.save_figure(figure, arguments.output)
    logger.info("Wrote %s.", arguments.output)
