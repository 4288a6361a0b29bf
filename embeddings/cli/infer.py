"""embeddings infer: stream new documents through a paragraph-vector model."""

import argparse
import contextlib
import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from embeddings._checks import whole_number
from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments
from embeddings.cli.device_option import add_device_argument
from embeddings.cli.model_option import add_model_argument, vectors_of
from embeddings.cli.output import check_output
from embeddings.cli.predictions import Columns, prediction_writer
from embeddings.cli.supply_option import add_supply_argument, load_tokenizing_model
from embeddings.errors import InputError, SettingError
from embeddings.storage.atomic import atomic_write

if TYPE_CHECKING:
    import numpy as np

    from embeddings.corpus.encoded import EncodedCorpus

logger = logging.getLogger(__name__)

_LOG_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_model_argument(parser, help="a model that was trained with --model dbow or dm")
    add("corpus", nargs="+", metavar="CORPUS", help="files, folders, globs or URLs; - for standard input")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help=".npy, .csv, .tsv, .jsonl or .parquet (default: standard output)",
    )
    add("--nearest", type=int, metavar="N", help="add the N nearest tags of the model, and their cosines")
    add("--no-vectors", action="store_true", help="write only what --nearest finds")
    add("--epochs", type=int, metavar="N", help="passes over each document (default: the model's)")
    add("--alpha", type=float, metavar="RATE", help="the first learning rate (default: the model's)")
    add("--min-alpha", type=float, metavar="RATE", help="the last (default: the model's)")
    add("--seed", type=int, metavar="N", help="default: the model's")
    add("--workers", type=int, metavar="N", help="threads, which do not change the result (every core)")
    add_supply_argument(parser)
    add_device_argument(parser)
    add("--json", action="store_true", help="print JSON Lines instead of CSV")
    add_corpus_arguments(parser, pipeline=False)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.models.settings import check_setting
    from embeddings.scoring.devices import open_device

    output = None if arguments.output == "-" else arguments.output
    is_array = Path(output or "").suffix.lower() == ".npy"
    _check_usage(arguments, is_array)
    settings = [getattr(arguments, name) for name in ("alpha", "min_alpha", "epochs", "seed")]
    corpus = corpus_from_arguments(arguments.corpus, arguments)
    if output:
        check_output(output, arguments.model, *(file.source for file in corpus._files))
    with contextlib.ExitStack() as stack:
        # An array holds only numbers, so its tags and labels go to standard output.
        write = stack.enter_context(prediction_writer(None if is_array else output, arguments.json))
        model = load_tokenizing_model(arguments)
        known = vectors_of(model, arguments, documents=True)
        model.workers = check_setting("workers", arguments.workers)  # not those of the machine that trained
        append = (
            stack.enter_context(_array_writer(output, model.vector_size)) if output and is_array else None
        )
        count, due, has_tags = 0, time.monotonic() + _LOG_SECONDS, False
        for batch, vectors in model._infer_batches(corpus, *settings):
            if not count:  # the first batch settles these for the whole stream
                has_tags = bool(arguments.tags) or len(batch.tag_ids) > 0
                if arguments.nearest:
                    arguments.device = open_device(arguments.device, len(vectors) * known.vectors.size).name
            columns = [("tag", _tags(batch))] if has_tags else []
            columns += _nearest(known, vectors, arguments) if arguments.nearest else []
            if append is None:
                write([*columns, *([] if arguments.no_vectors else [("vector", vectors)])])
            else:
                append(vectors)
                if arguments.tags or arguments.nearest:
                    write(columns)
            count += len(vectors)
            if time.monotonic() > due:
                due = time.monotonic() + _LOG_SECONDS
                logger.info("Inferred %s documents so far.", f"{count:,}")
        if not count:
            raise InputError(f"There are no documents in {', '.join(arguments.corpus):.300}.")
    logger.info("Inferred %s documents.", f"{count:,}")


def _check_usage(arguments: argparse.Namespace, is_array: bool) -> None:
    from embeddings.models.settings import check_setting
    from embeddings.scoring.devices import check_device

    for name in ("alpha", "min_alpha", "epochs", "seed", "workers"):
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


def _tags(batch: "EncodedCorpus") -> list[Any]:
    keys = [batch.tag_keys[number] for number in batch.tag_ids.tolist()]
    lists = (keys[start:stop] for start, stop in itertools.pairwise(batch.tag_starts.tolist()))
    return [tags[0] if len(tags) == 1 else "|".join(map(str, tags)) for tags in lists]


def _nearest(known: Any, vectors: "np.ndarray", arguments: argparse.Namespace) -> Columns:
    """A document with no known word has a vector of zeros, which is near nothing."""
    rows, scores = known.search(vectors, arguments.nearest, arguments.device)
    is_blank, columns = ~vectors.any(axis=1), []
    rows[is_blank], scores[is_blank] = -1, math.nan
    for rank, (found, cosines) in enumerate(zip(rows.T.tolist(), scores.T, strict=True), 1):
        labels = [known.index_to_key[row] if row >= 0 else None for row in found]
        columns += [(f"label_{rank}", labels), (f"similarity_{rank}", cosines)]
    return columns


@contextlib.contextmanager
def _array_writer(path: str, width: int) -> Iterator[Callable[["np.ndarray"], Any]]:
    """Yields a function that appends rows to a .npy file."""
    from numpy.lib.format import write_array_header_1_0

    with atomic_write(path) as file:
        if not file.seekable():
            raise SettingError(f"{path} is a pipe, and a .npy file needs its length first. Write a table.")
        header = {"descr": "<f4", "fortran_order": False, "shape": (0, width)}
        write_array_header_1_0(file, header)
        start = file.tell()
        yield lambda rows: file.write(rows.astype("<f4", copy=False).tobytes())
        count = (file.tell() - start) // (4 * width)
        file.seek(0)  # NumPy pads a header so that the number of rows can grow in place
        write_array_header_1_0(file, header | {"shape": (count, width)})
