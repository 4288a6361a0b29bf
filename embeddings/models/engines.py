"""Choosing the engine that the options ask for, and refusing a corpus that would teach it nothing."""

from typing import TYPE_CHECKING

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.distributed.engine import ClusterEngine, ClusterSettings
from embeddings.errors import InputError, SettingError
from embeddings.models.options import Options
from embeddings.models.sources import AnyCorpus
from embeddings.training.engines import Engine, SharedTables
from embeddings.training.recipe import Recipe, Workload
from embeddings.training.replicas import Replicas
from embeddings.training.state import RunState
from embeddings.training.tables import Tables

if TYPE_CHECKING:
    from embeddings.models.base import Model


def replica_count(model: "Model", options: Options) -> int | None:
    """Of those in this process."""
    return (options.replicas or model.workers) if options.reproducible and options.client is None else None


def open_engine(
    model: "Model", options: Options, recipe: Recipe, tables: Tables, corpus: AnyCorpus, state: RunState
) -> Engine:
    rows = model._word_rows(corpus)
    _check_words(model, corpus, rows)
    tags, patience = (model._tag_rows(corpus), _tag_chances(corpus, options)), options.stall_timeout
    if options.client is not None:
        bins = options.replicas or state.bins
        settings = ClusterSettings(
            options.client, bins, options.rounds, model.epochs, options.reproducible, patience
        )
        engine = ClusterEngine(settings, recipe, tables, corpus, rows, *tags)
        state.bins = engine.bins
        try:
            _check_context(model, engine.longest_sentence)
        except InputError:
            engine.close()
            raise
        return engine
    assert isinstance(corpus, EncodedCorpus)
    workload = Workload(recipe, corpus, recipe.word_entries(rows), *tags)
    _check_context(model, workload.longest_sentence)
    if (replicas := replica_count(model, options) or 1) > 1:
        return Replicas(workload, tables, model.workers, patience, replicas, options.rounds)
    return SharedTables(workload, tables, 1 if options.reproducible else model.workers, patience)


def _check_words(model: "Model", corpus: AnyCorpus, rows: np.ndarray) -> None:
    if not corpus.word_count:
        raise InputError(
            f"The corpus has no words ({corpus.document_count:,} documents). If it is an iterator, it "
            "may have been used up: give a fresh one."
        )
    if not corpus.counts[rows >= 0].any() and not model.train_count:
        raise InputError(
            f"None of the corpus's {corpus.word_count:,} words is in the vocabulary, so nothing would be "
            "learned. Build the vocabulary from this corpus."
        )


def _check_context(model: "Model", longest_sentence: int) -> None:
    if longest_sentence == 1 and not model._TAGGED and not model.train_count:
        raise InputError(
            "Every sentence of the corpus is a single token, so no word has a context to learn from. "
            "Give each sentence as a list of its tokens, or as a line with spaces between them."
        )


def _tag_chances(corpus: AnyCorpus, options: Options) -> np.ndarray | None:
    """A label also names the tag that is spelled like it: numbers are strings in CSV, and not in JSON."""
    if not options.label_sample:
        return None
    exact = options.label_sample
    spelled = {str(label): chance for label, chance in exact.items()}
    for label in sorted(spelled.keys() - set(map(str, corpus.tag_keys))):
        raise SettingError(
            f"label_sample names {label!r}, which no document has as a tag. "
            f"The tags begin {list(corpus.tag_keys[:5])}."
        )
    return np.array([exact.get(tag, spelled.get(str(tag), 1)) for tag in corpus.tag_keys], np.float32)
