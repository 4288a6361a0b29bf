"""embeddings infer: stream new documents through a model or word vectors."""

import argparse
import contextlib
import logging
from pathlib import Path

from embeddings._checks import whole_number
from embeddings.cli import flags
from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments
from embeddings.cli.printing import check_output
from embeddings.cli.text_options import add_weighting_argument, load_embedder
from embeddings.errors import InputError, SettingError

logger = logging.getLogger(__name__)
_SETTINGS = ("alpha", "min_alpha", "epochs", "seed", "workers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_model_argument(parser)
    add("corpus", nargs="+", metavar="CORPUS", help="files, folders, globs or URLs; - for standard input")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help=".npy, .csv, .tsv, .jsonl or .parquet (default: standard output)",
    )
    add_weighting_argument(parser)
    flags.add_supply_argument(parser)
    add("--json", action="store_true", help="print JSON Lines instead of CSV")
    add = parser.add_argument_group("inference, by a dbow or dm model").add_argument
    add("--nearest", type=int, metavar="N", help="add the N nearest tags of the model, and their cosines")
    add("--no-vectors", action="store_true", help="write only what --nearest finds")
    add("--epochs", type=int, metavar="N", help="passes over each document (default: the model's)")
    add("--alpha", type=float, metavar="RATE", help="the first learning rate (default: the model's)")
    add("--min-alpha", type=float, metavar="RATE", help="the last (default: the model's)")
    add("--seed", type=int, metavar="N", help="default: the model's")
    add("--workers", type=int, metavar="N", help="threads, which do not change the result (every core)")
    flags.add_device_argument(parser)
    add_corpus_arguments(parser, pipeline=False)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.corpus.encoder import files_of
    from embeddings.io.output_guard import ARRAY, RESULTS
    from embeddings.io.tables.table_writer import array_writer, prediction_writer
    from embeddings.models.embedding import infers
    from embeddings.tasks.inferring import inferred_rows, record_of

    output = None if arguments.output == "-" else arguments.output
    is_array = Path(output or "").suffix.lower() == ".npy"
    _check_usage(arguments, is_array)
    settings = {name: getattr(arguments, name) for name in _SETTINGS}
    corpus = corpus_from_arguments(arguments.corpus, arguments)
    if output:
        check_output(output, arguments.model, *files_of(corpus), kinds=[ARRAY if is_array else RESULTS])
    model = load_embedder(arguments)
    given = [name for name in ("nearest", *_SETTINGS) if getattr(arguments, name) is not None]
    if given and not infers(model, arguments.weighting):
        raise SettingError(
            f"--{given[0].replace('_', '-')} applies to inference, by a model that was trained with "
            "--model dbow or dm, and these texts become means of word vectors. Leave it out."
        )
    record = record_of(model, corpus, arguments.weighting, **settings) if output else None
    with contextlib.ExitStack() as stack:
        # An array holds only numbers, so its tags and labels go to standard output.
        write = stack.enter_context(prediction_writer(None if is_array else output, arguments.json, record))
        append = (
            stack.enter_context(array_writer(output, model.vector_size, record))
            if output and is_array
            else None
        )
        count = 0
        beside = bool(arguments.tags), arguments.nearest, arguments.device
        for columns, vectors in inferred_rows(model, corpus, arguments.weighting, *beside, **settings):
            if append is None:
                write([*columns, *([] if arguments.no_vectors else [("vector", vectors)])])
            else:
                append(vectors)
                if arguments.tags or arguments.nearest:
                    write(columns)
            count += len(vectors)
        if not count:
            raise InputError(f"There are no documents in {', '.join(arguments.corpus):.300}.")
    logger.info("Inferred %s documents.", f"{count:,}")


def _check_usage(arguments: argparse.Namespace, is_array: bool) -> None:
    from embeddings.models.settings import check_setting
    from embeddings.scoring.devices.choosing import check_device

    for name in _SETTINGS:
        if getattr(arguments, name) is not None:
            check_setting(name, getattr(arguments, name))
    if arguments.nearest is not None:
        whole_number("--nearest", arguments.nearest, 1)
    elif arguments.no_vectors:
        raise SettingError("With --no-vectors there is nothing to write. Add --nearest N.")
    elif arguments.device not in ("auto", "cpu"):
        raise SettingError("--device applies to --nearest. Inference itself runs on the CPU.")
    if is_array and arguments.no_vectors:
        raise SettingError("A .npy file holds only vectors. With --no-vectors, end the name in .csv.")
    check_device(arguments.device)
