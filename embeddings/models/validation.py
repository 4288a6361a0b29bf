"""Turning `validation=` into a function that scores the model."""

import logging
import math
import numbers
import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoding import encode
from embeddings.corpus.files import is_read_once
from embeddings.errors import EmbeddingsWarning, InputError, SettingError
from embeddings.evaluation.analogies import Analogies
from embeddings.evaluation.pairs import WordPairs
from embeddings.evaluation.reading import read_benchmark
from embeddings.models.options import Options
from embeddings.models.sources import token_lines
from embeddings.storage.decoding import read_lines
from embeddings.training.inference import FrozenModel
from embeddings.training.schedule import Schedule
from embeddings.training.stopping import Validation

if TYPE_CHECKING:
    from embeddings.models.base import Model

logger = logging.getLogger(__name__)


def open_validation(source: Any) -> Any:
    """Read a benchmark file now, so that a mistake in it shows before the long work."""
    if not isinstance(source, str | os.PathLike):
        return source
    if is_read_once(os.fspath(source)) and not os.path.isdir(source):
        raise SettingError(f"validation cannot read the pipe {source}. Save its content to a file first.")
    if _is_running_text(source):
        logger.info("%s holds neither analogies nor word pairs, so it is scored as held-out text.", source)
        return source
    return read_benchmark(source)


def make_validation(model: "Model", options: Options, clock_free: bool) -> Validation | None:
    source = open_validation(options.validation)
    if source is None:
        return None
    is_loss = not callable(source) and not isinstance(source, Analogies | WordPairs)
    if is_loss:
        measure = _held_out_loss(model, source, options)
    elif callable(source):
        measure = lambda: source(model)  # noqa: E731
    else:
        measure = _benchmark_score(model, source, options.device)

    def score() -> float:
        value = measure()
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise InputError(f"validation gave {value!r}. It must give a finite number, higher for better.")
        return float(value)

    if clock_free and options.validation_duty is not None:
        message = (
            "validation_duty has no effect with patience and one worker: such a run is reproducible, so no "
            "score is skipped by the clock. Space the scores with validate_every instead."
        )
        warnings.warn(message, EmbeddingsWarning, stacklevel=1)
    duty = None if clock_free else 0.1 if options.validation_duty is None else options.validation_duty
    return Validation(
        score, not is_loss, options.validate_every or 1, duty, options.patience, options.tolerance or 0
    )


def _benchmark_score(model: "Model", benchmark: Any, device: str) -> Callable[[], float]:
    def score() -> float:
        return float(benchmark.score(model.wv.index_to_key, model.wv.vectors, device))

    # Coverage does not depend on the vectors, so two columns tell it cheaply, and before any training.
    probe = np.random.default_rng(0).random((len(model.wv), 2), np.float32)
    if math.isnan(benchmark.score(model.wv.index_to_key, probe, "cpu")):
        raise InputError(
            f"{benchmark.name} cannot be scored: too few of its words are in the vocabulary. "
            "Validate on another file, or on held-out text."
        )
    return score


def _held_out_loss(model: "Model", source: Any, options: Options) -> Callable[[], float | None]:
    if isinstance(source, str | os.PathLike):
        source = token_lines(source) if model.pipeline is None else Corpus(source)
    corpus = model._in_rows(encode(source, pipeline=model.pipeline, known=model.wv.index_to_key))
    if not corpus.word_count or corpus.ids.max() < 0:
        raise InputError("The held-out text has no word of the vocabulary. Tokenize it as the corpus was.")
    frozen = FrozenModel(model._recipe())
    # Document vectors have to be inferred first; word models are only measured.
    epochs, alpha, min_alpha = (model.epochs, model.alpha, model.min_alpha) if model._TAGGED else (1, 0, 0)

    def loss() -> float | None:
        arguments = (Schedule(alpha, min_alpha), epochs, model.seed, model.workers, options.stall_timeout)
        return frozen.run(dict(model._weights()), corpus, *arguments)[1].mean_loss

    return loss


def _is_running_text(path: Any) -> bool:
    """Benchmarks have rows of three or four words, or of short cells; most lines of text have more."""
    lines = [line for _, line in zip(range(200), read_lines(path), strict=False) if line.strip()]
    widths = [max(len(cell.split()) for cell in line.split("\t")) for line in lines if line[0] != "#"]
    return 2 * sum(width > 4 for width in widths) > len(widths)
