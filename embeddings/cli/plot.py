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
    parser.epilog = "It draws the history, unless an option asks for a map or the file has no history."
    flags.add_model_argument(parser)
    parser.add_argument("-o", "--output", required=True, metavar="PICTURE", help="a .png, .svg or .pdf file")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--words", nargs="+", metavar="WORD", help="map these words")
    chosen.add_argument(
        "--documents", nargs="*", metavar="TAG", help="map these documents, or the first ones"
    )
    chosen.add_argument("--positions", action="store_true", help="draw a positional model's weights")
    parser.add_argument("--top", type=int, metavar="N", help=f"map the first N keys ({_DEFAULT_POINTS})")
    parser.add_argument(
        "--neighbours", type=int, metavar="N", help="add each chosen key's N nearest, in its colour"
    )
    parser.add_argument("--method", choices=["pca", "tsne"], help="how to flatten the vectors (pca)")


def run(arguments: argparse.Namespace) -> None:
    from embeddings.tasks import pictures
    from embeddings.tasks.querying import find_key

    figure = pictures.new_figure(arguments.output)
    named = arguments.words or arguments.documents
    if arguments.top is not None and named:
        raise SettingError("Give either --top or a list of keys, not both.")
    if arguments.neighbours is not None and not named:
        raise SettingError(
            "--neighbours needs the keys to start from: give --words, or tags after --documents."
        )
    check_output(arguments.output, arguments.model, kinds=[PLOT])
    top = _DEFAULT_POINTS if arguments.top is None else arguments.top
    whole_number("--top", top, 2, pictures.MOST_POINTS)
    neighbours = whole_number("--neighbours", arguments.neighbours or 0, 0, pictures.MOST_POINTS)
    model, title = flags.load_model(arguments), Path(source_name(arguments.model)).name
    map_options = (arguments.words, arguments.documents, arguments.top, arguments.method)
    if arguments.positions:
        if any(option is not None for option in map_options) or not hasattr(model, "position_weights"):
            raise SettingError(
                "--positions needs a model trained with --model positional, and no flag of a map."
            )
        pictures.draw_positions(figure, model.position_weights, title)
    elif getattr(model, "history", None) and all(option is None for option in map_options):
        pictures.draw_history(figure, model.history, title)
    else:
        vectors = flags.chosen_vectors(model, arguments, documents=arguments.documents is not None)
        pipeline = getattr(model, "pipeline", None) if arguments.words else None
        keys = [find_key(vectors, typed, pipeline) for typed in named or ()] or vectors.index_to_key[:top]
        pictures.draw_map(figure, vectors, keys, neighbours, arguments.method or "pca", title)
    pictures.save_figure(figure, arguments.output)
    logger.info("Wrote %s.", arguments.output)
