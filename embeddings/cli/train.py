"""embeddings train: from a corpus to a saved model."""

import argparse
import contextlib
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments
from embeddings.cli.printing import add_json_argument, check_output, print_json
from embeddings.cli.train_options import add_model_arguments, chosen_kind, continued_model, model_keywords
from embeddings.errors import InputError, NothingLearnedWarning, SettingError
from embeddings.io.output_guard import MODEL, check_replaceable
from embeddings.io.streams import plain_suffix

if TYPE_CHECKING:
    from embeddings.models.base import Model

logger = logging.getLogger(__name__)

_FOREIGN_SUFFIXES = (".txt", ".vec", ".bin", ".npy", ".csv", ".tsv", ".jsonl", ".parquet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CORPUS... -o MODEL [options]"
    add = parser.add_argument
    add("corpus", nargs="*", metavar="CORPUS", help="files, folders, globs or URLs; - for standard input")
    add("-o", "--output", metavar="MODEL", required=True, help="where to save the model")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster; local:N starts N processes here")
    add_json_argument(parser)
    add_model_arguments(parser)
    add_corpus_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.models.inspection import document_vectors

    model = continued_model(arguments)
    kind = chosen_kind(arguments)
    keywords = model_keywords(arguments, kind, model)
    source = _open_source(arguments, keywords)
    _check_output(arguments, keywords, source)
    make = kind.model_class()
    with contextlib.ExitStack() as stack:
        if arguments.scheduler is not None:
            from embeddings.training.cluster.connection import connect

            if model is None:  # a bad setting should not have to wait for a cluster to start
                make(**{key: value for key, value in keywords.items() if key not in ("replicas", "rounds")})
            keywords["client"] = stack.enter_context(connect(arguments.scheduler))
        with _saying_how_to_resume(keywords):
            if model is None:
                model = _train(make, source, keywords)
            else:  # a quiet night teaches nothing, and its counts are still worth saving
                model.update(source, **keywords)
        model.save(arguments.output)  # before a cluster is closed, which can fail
    tags = document_vectors(model)
    sizes = {"words": len(model.wv)} | ({} if tags is None else {"tags": len(tags)})
    counted = " and ".join(f"{count:,} {what}" for what, count in sizes.items())
    logger.info("Saved %s by %d dimensions to %s.", counted, model.vector_size, arguments.output)
    if arguments.json:
        print_json({"kind": kind.name, "vector_size": model.vector_size, **sizes, "history": model.history})


@contextlib.contextmanager
def _saying_how_to_resume(keywords: dict[str, Any]) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        if "checkpoint" in keywords and _checkpoint_files(keywords)[0].exists():
            logger.info("To go on from %s, run the same command with --resume.", keywords["checkpoint"])
        raise


def _train(make: Callable[..., "Model"], source: Any, keywords: dict[str, Any]) -> "Model":
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NothingLearnedWarning)  # here that is the error below
        model = make(source, **keywords)
    if all(entry["loss"] is None for entry in model.history):
        raise InputError(
            f"Nothing was learned: of the corpus's {model.corpus_total_words:,} words, too few were kept to "
            "make one example, so no model was saved. On a tiny corpus give --sample 0 --min-count 1."
        )
    return model


def _open_source(arguments: argparse.Namespace, keywords: dict[str, Any]) -> Any:
    if arguments.corpus:
        return corpus_from_arguments(arguments.corpus, arguments)
    if not (keywords.get("resume") and "checkpoint" in keywords):
        raise SettingError("Name the CORPUS to train on: files, folders, or - for standard input.")
    if not _checkpoint_files(keywords)[1].exists():
        raise SettingError(
            f"{keywords['checkpoint']} holds no corpus: only piped input is kept. Name the CORPUS again."
        )
    reading = argparse.ArgumentParser()
    add_corpus_arguments(reading)
    if any(getattr(arguments, name) != default for name, default in vars(reading.parse_args([])).items()):
        logger.info("The kept input is tokenized already, as the first run's flags said.")
    return iter(())  # an empty pipe, in whose place a resumed run takes the kept input


def _check_output(arguments: argparse.Namespace, keywords: dict[str, Any], source: Any) -> None:
    from embeddings.corpus.inputs import files_of

    output, checkpoint = Path(os.path.realpath(arguments.output)), keywords.get("checkpoint")
    folder = None if checkpoint is None else Path(os.path.realpath(checkpoint))
    if folder and output in (folder, *(folder / path.name for path in _checkpoint_files(keywords))):
        raise SettingError(f"{arguments.output} is needed for the checkpoints. Choose another name for -o.")
    beside = ("pretrained", "validation", "keep_words", "freeze_words", "stop_words")
    inputs = [*(files_of(source) if arguments.corpus else ()), *(getattr(arguments, n, None) for n in beside)]
    # The run makes the checkpoint folder, and tests it, before it reads anything.
    if output.parent != folder or output.parent.exists():
        check_output(arguments.output, *inputs, kinds=[MODEL])
    if checkpoint is not None:
        check_replaceable(_checkpoint_files(keywords)[0], inputs, [MODEL])
    is_a_model_already = output.is_file() and output.stat().st_size > 0
    if plain_suffix(arguments.output) in _FOREIGN_SUFFIXES and not is_a_model_already:
        raise SettingError(
            f"{arguments.output} names another format, and train writes a whole model in this package's own. "
            "End the name in .emb, and convert the model with `embeddings export`."
        )


def _checkpoint_files(keywords: dict[str, Any]) -> tuple[Path, Path]:
    """The checkpoint itself, and the corpus that is kept with it."""
    from embeddings.training.checkpoints import CheckpointFolder

    folder = CheckpointFolder(keywords["checkpoint"])
    return folder.model_path, folder.corpus_path
