"""Matching a corpus's words and tags to a model's rows, and opening the engine that a call asks for."""

import numpy as np

from embeddings._messages import advice, setting
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.errors import InputError, SettingError
from embeddings.models import numbering
from embeddings.models.settings import Call, Options
from embeddings.models.state import EARLIER, ModelState
from embeddings.models.training_input import AnyCorpus, rows_of
from embeddings.training.cluster.engine import ClusterEngine, ClusterSettings
from embeddings.training.cpu.replicas import Replicas
from embeddings.training.cpu.shared import SharedTables
from embeddings.training.engines import Engine
from embeddings.training.recipe import Recipe, Uses
from embeddings.training.run import RunState
from embeddings.training.tables import Tables
from embeddings.training.update_rates import for_update
from embeddings.vectors.keyed import KeyedVectors

_ROWS_FOR_A_WORD = 10  # in a table with more for each word trained, it pays to note the rows that are used


def open_engine(
    state: ModelState, call: Call, recipe: Recipe, tables: Tables, corpus: AnyCorpus, run: RunState
) -> tuple[Engine, Tables]:
    """With it come the flags in which it notes the rows used, of the tables that dwarf the run."""
    settings, options, timeout = call.settings, call.options, call.options.stall_timeout
    rows = rows_of(state.wv, corpus.keys)
    _check_words(state, corpus, rows)
    tag_rows, tag_chances = _tag_rows(state, corpus), _tag_chances(corpus, options)
    if EARLIER in state.wv.expandos:
        words = _uses(state.wv, rows, corpus.counts)
        tags = _uses(state.dv, tag_rows, corpus.tag_counts) if state.kind.has_tags else None
        recipe = for_update(recipe, words, tags, state.pretrained_rows, call.is_rate_given)

    if options.client is not None:
        bins = options.replicas or run.bins
        cluster = ClusterSettings(
            options.client, bins, options.rounds, settings.epochs, options.reproducible, timeout
        )
        engine = ClusterEngine(
            cluster, recipe, tables, corpus, rows, tag_rows, tag_chances, state.check_sentences
        )
        run.bins = engine.bins
        return engine, {}

    assert isinstance(corpus, EncodedCorpus)
    workload = recipe.workload(corpus, rows, tag_rows, tag_chances)
    state.check_sentences(workload.longest_sentence)
    if (replicas := call.local_replicas or 1) > 1:
        return Replicas(
            workload, tables, settings.workers, timeout, replicas, options.rounds, settings.epochs
        ), {}
    touched = {}
    if not (any(call.callbacks.values()) or options.reread):  # the user's code could edit any row
        least = _ROWS_FOR_A_WORD * corpus.word_count * settings.epochs
        touched = {
            name: np.zeros(len(table), np.uint8) for name, table in tables.items() if len(table) > least
        }
    return SharedTables(
        workload, tables, 1 if options.reproducible else settings.workers, timeout, touched
    ), touched


def _uses(vectors: KeyedVectors, rows: np.ndarray, counts: np.ndarray) -> Uses:
    return Uses(vectors.expandos[EARLIER], np.bincount(rows + 1, counts, len(vectors) + 1)[1:])


def _check_words(state: ModelState, corpus: AnyCorpus, rows: np.ndarray) -> None:
    if not corpus.word_count:
        raise InputError(
            f"The corpus has no words ({corpus.document_count:,} documents). "
            + advice(
                "If it is an iterator, it may have been used up: give a fresh one.",
                "Check the input, and the flags that drop tokens.",
            )
        )
    if not corpus.counts[rows >= 0].any() and not state.train_count:
        raise InputError(
            f"None of the corpus's {corpus.word_count:,} words is in the vocabulary, so nothing would be "
            "learned. Build the vocabulary from this corpus."
        )


def _tag_chances(corpus: AnyCorpus, options: Options) -> np.ndarray | None:
    """A label also names the tag that is spelled like it: numbers are strings in CSV, and not in JSON."""
    if not options.label_sample:
        return None
    exact = options.label_sample
    spelled = {str(label): chance for label, chance in exact.items()}
    for label in sorted(spelled.keys() - set(map(str, corpus.tag_keys))):
        raise SettingError(
            f"{setting('label_sample')} names {label!r}, which no document has as a tag. "
            f"The tags begin {list(corpus.tag_keys[:5])}."
        )
    return np.array([exact.get(tag, spelled.get(str(tag), 1)) for tag in corpus.tag_keys], np.float32)


def _tag_rows(state: ModelState, corpus: AnyCorpus) -> np.ndarray:
    if not state.kind.has_tags:
        return np.zeros(0, np.int32)
    rows = rows_of(state.dv, corpus.tag_keys)
    if unknown := [corpus.tag_keys[place] for place in np.flatnonzero(rows < 0).tolist()]:
        raise InputError(
            f"{len(unknown):,} of the corpus's tags, such as {unknown[0]!r}, are new to the model. "
            "Add them first with build_vocab(documents, update=True)."
        )
    numbering.refuse_namesakes(state.dv, corpus, rows)
    return rows.astype(np.int32)
