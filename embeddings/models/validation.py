"""Turning `validation=` into a function that scores the model."""

import contextlib
import itertools
import logging
import math
import numbers
import os
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from embeddings._messages import setting, warn
from embeddings._types import CorpusLike, PathLike
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.last_item_holdout import HoldoutCorpus
from embeddings.corpus.sources.finding import is_read_once
from embeddings.errors import InputError, SettingError
from embeddings.io.decoding import read_lines
from embeddings.io.streams import source_name
from embeddings.models.predicting import HitRate, advise_on_settings, recommending_layer
from embeddings.models.settings import Call, Settings
from embeddings.models.state import ModelState
from embeddings.models.training_input import AnyCorpus, as_raw_if_strings, token_lines
from embeddings.training.schedule import Validation
from embeddings.vectors.evaluation.benchmark_files import read_benchmark
from embeddings.vectors.evaluation.benchmarks import Analogies, WordPairs
from embeddings.vectors.evaluation.last_items import LastItems
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)


def open_validation(source: object) -> object:
    """Read a benchmark file now, so that a mistake in it shows before the long work."""
    if not isinstance(source, str | os.PathLike) or LastItems.asked_by(source):
        return source
    if is_read_once(os.fspath(source)) and not os.path.isdir(source):
        raise SettingError(
            f"{setting('validation')} cannot read the pipe {source}. Save its content to a file first."
        )
    lines = [line for line in itertools.islice(read_lines(source), 200) if line.strip() and line[0] != "#"]
    if not _are_long(lines):
        return read_benchmark(source)
    if _are_even(lines):  # some sets have more columns, such as a category or each word's context
        with contextlib.suppress(InputError):
            return read_benchmark(source)
    logger.info(
        "%s holds neither analogies nor word pairs, so it is scored as held-out text.", source_name(source)
    )
    return source


def make_validation(state: ModelState, call: Call, source: Any, corpus: AnyCorpus) -> Validation:
    """`source` has been opened, or if it is a function, bound to the model."""
    settings, options, measure = call.settings, call.options, source
    rule, baseline = LastItems.asked_by(source), None
    is_loss = not (rule or callable(source) or isinstance(source, Analogies | WordPairs))
    if rule:
        assert isinstance(corpus, HoldoutCorpus), "the last items were not held out"
        measure, baseline = _hit_rate(state, settings, corpus, rule, options.device)
    elif is_loss:
        measure = _held_out_loss(state, settings, source, options.stall_timeout)
    elif not callable(source):
        measure = _benchmark_score(state.wv, source, options.device)

    def score() -> float:
        value = measure()
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise InputError(f"validation gave {value!r}. It must give a finite number, higher for better.")
        return float(value)

    # Skipping a score by the clock would make the point at which a run stops differ between runs.
    clock_free = options.reproducible or (settings.workers == 1 and options.patience is not None)
    if clock_free and options.validation_duty is not None:
        warn(
            f"{setting('validation_duty')} has no effect with {setting('patience')} and one worker: such a "
            "run is reproducible, so no score is skipped by the clock. "
            f"Space the scores with {setting('validate_every')} instead."
        )
    duty = None if clock_free else 0.1 if options.validation_duty is None else options.validation_duty
    every, tolerance = options.validate_every or 1, options.tolerance or 0
    return Validation(score, not is_loss, every, duty, options.patience, tolerance, baseline)


def _benchmark_score(
    vectors: KeyedVectors, benchmark: Analogies | WordPairs, device: str
) -> Callable[[], float]:
    def score() -> float:
        return float(benchmark.score(vectors.index_to_key, vectors.vectors, device))

    # Coverage does not depend on the vectors, so two columns tell it cheaply, and before any training.
    probe = np.random.default_rng(0).random((len(vectors), 2), np.float32)
    if math.isnan(benchmark.score(vectors.index_to_key, probe, "cpu")):
        raise InputError(
            f"{benchmark.name} cannot be scored: too few of its words are in the vocabulary. "
            "Validate on another file, or on held-out text."
        )
    return score


def _hit_rate(
    state: ModelState, settings: Settings, corpus: HoldoutCorpus, rule: LastItems, device: str
) -> tuple[Callable[[], float], float]:
    """The measure, and its baseline."""
    trial = HitRate(recommending_layer(state, settings).state, corpus.whole, rule)
    logger.info(
        "Holding out %s last items, of which %s could be hit%s.",
        f"{trial.total:,}",
        f"{trial.known:,}",
        "" if rule.repeats else " without repeats",
    )
    advise_on_settings(settings)
    return lambda: trial.of(recommending_layer(state, settings), device), trial.baseline


def _held_out_loss(
    state: ModelState, settings: Settings, source: PathLike | CorpusLike, stall_timeout: float | None
) -> Callable[[], float | None]:
    if isinstance(source, str | os.PathLike):
        source = token_lines(source) if state.pipeline is None else Corpus(source)
    elif state.kind.takes_strings:
        source = as_raw_if_strings(source)
    corpus = encode(source, pipeline=state.pipeline, known=state.wv.index_to_key)
    if not corpus.word_count or corpus.ids.max() < 0:
        raise InputError("The held-out text has no word of the vocabulary. Tokenize it as the corpus was.")
    return state.held_out_loss(settings, corpus, stall_timeout)


def _are_long(lines: list[str]) -> bool:
    """Most benchmarks have rows of three or four words, or of short cells; most lines of text have more."""
    widths = [max(len(cell.split()) for cell in line.split("\t")) for line in lines]
    return 2 * sum(width > 4 for width in widths) > len(widths)


def _are_even(lines: list[str]) -> bool:
    """Whether most have the same number of cells, as a table's rows do and sentences do not."""
    counts = [len(line.split("\t" if "\t" in line else None)) for line in lines]
    return 2 * counts.count(statistics.mode(counts)) > len(counts)
