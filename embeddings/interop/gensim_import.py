"""from_gensim: gensim's objects and pickles as this package's own."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from embeddings._extras import require
from embeddings._public import public
from embeddings.corpus.phrases.counts import PhraseCounts
from embeddings.corpus.phrases.learning import FrozenPhrases, Phrases
from embeddings.errors import FormatError, InputError, MissingFileError, WrongTypeError, without_secrets
from embeddings.interop.gensim_names import CARRIED, GENSIM_CLASSES, NULL_WORD, SCORERS, model_settings
from embeddings.io.remote import clean_error, clean_logs
from embeddings.io.streams import is_local_file, source_name
from embeddings.io.vector_files.detection import detect_format
from embeddings.io.vector_files.lookahead import open_vectors
from embeddings.io.vector_files.vector_table import VectorTable, distinct
from embeddings.models.doc2vec import Doc2Vec
from embeddings.models.kinds import KINDS
from embeddings.models.state import COUNTERS
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import window_state_of
from embeddings.text import Pipeline
from embeddings.training.tables import PADDING_TABLE
from embeddings.training.windows.tree import Tree
from embeddings.vectors.keyed import FastTextKeyedVectors, KeyedVectors
from embeddings.vectors.spelling import plain_key
from embeddings.vectors.storage import RANDOM_WORDS, storage_of
from embeddings.vectors.subword_storage import SubwordStorage

_Take = Callable[..., np.ndarray]  # copies an array, unless nobody else has it
_TRAINING_ATTRIBUTES = ("sample_int", "code", "point")


@public()
def from_gensim(source: Any) -> Any:
    """A copy of gensim's Word2Vec, Doc2Vec, FastText, KeyedVectors or phrases. A model can be trained on.

    `source` may be the path of one that gensim saved. That is a pickle: opening it runs any code in it.
    """
    gensim = require("gensim", "gensim", "from_gensim")
    take: _Take = np.array
    if isinstance(source, str | os.PathLike):
        source, take = _unpickled(gensim, os.fspath(source)), np.asarray
    if isinstance(source, gensim.models.Phrases | gensim.models.phrases.FrozenPhrases):
        return _phrases(gensim, source)
    kind = next((kind for kind in GENSIM_CLASSES if isinstance(source, getattr(gensim.models, kind))), None)
    if kind is None:
        raise WrongTypeError(
            f"from_gensim takes gensim's {', '.join(GENSIM_CLASSES)} or the path of one, "
            f"not {type(source).__module__}.{type(source).__name__}."
        )
    return _vectors(source, take) if kind == "KeyedVectors" else _model(kind, source, take)


def _unpickled(gensim: Any, path: str) -> Any:
    name = source_name(path)
    if is_local_file(path):
        with open_vectors(path) as file:
            if detect_format(file) != "pickle":
                raise FormatError(f"{name} is not a file that gensim's save() wrote. Use embeddings.load().")
    clean_logs(path)
    try:
        loaded = gensim.utils.SaveLoad.load(path)
        is_phrases = isinstance(loaded, gensim.models.Phrases | gensim.models.phrases.FrozenPhrases)
        # Only their own load() brings the phrases of an old release up to date.
        return type(loaded).load(path) if is_phrases and not hasattr(loaded, "connector_words") else loaded
    except FileNotFoundError as error:
        clean_error(error)
        raise MissingFileError(
            f"Cannot read {error.filename or name}: there is no such file. "
            "gensim saves large tables as .npy files beside the model; keep them together."
        ) from error
    except Exception as error:  # a pickle can raise anything
        clean_error(error)
        raise FormatError(
            f"gensim cannot open {name} ({type(error).__name__}: {error}). It is damaged, needs code that is "
            "not imported, or is too old: then open and save it with gensim 3.8 first."
        ) from error


def _vectors(theirs: Any, take: _Take, without: str | None = None) -> KeyedVectors:
    """None marks a row of gensim's that was set aside, or whose key a file repeated."""
    keys, table = list(theirs.index_to_key), theirs.vectors
    if len(keys) != len(table):
        raise InputError(f"gensim's vectors have {len(table):,} rows for {len(keys):,} keys.")
    used = [row for row, key in enumerate(keys) if key is not None and key != without]
    plain = [plain_key(keys[row]) for row in used]
    plain, found, _ = distinct("gensim's table", VectorTable(plain, np.array(used, np.int64)))

    def by_key(array: np.ndarray) -> np.ndarray:
        is_whole = len(found) == len(keys) or len(array) != len(keys)  # one lock stands for every row
        return take(array) if is_whole else array[found]

    ours: KeyedVectors
    if isinstance(theirs, require("gensim.models.fasttext", "gensim", "from_gensim").FastTextKeyedVectors):
        ours = FastTextKeyedVectors(theirs.vector_size, theirs.min_n, theirs.max_n, theirs.bucket)
        for name in ("vectors_ngrams", "vectors_ngrams_lockf"):
            if getattr(theirs, name, None) is not None:
                setattr(ours, name, take(getattr(theirs, name), np.float32))
    else:
        ours = KeyedVectors(theirs.vector_size)
    storage_of(ours).set_keys(plain)
    for name in storage_of(ours).ARRAYS_BY_KEY:
        if getattr(theirs, name, None) is not None:
            setattr(ours, name, by_key(getattr(theirs, name)))
    for name, values in theirs.expandos.items():
        if name not in _TRAINING_ATTRIBUTES and len(values) == len(keys):
            ours.expandos[name] = by_key(values)
    if isinstance(ours, FastTextKeyedVectors):
        SubwordStorage(ours).absorb_end_of_sentence_ngrams()
    ours.lifecycle_events = _events(theirs)
    if notes := getattr(theirs, CARRIED, None):
        ours.pipeline = notes["pipeline"] and Pipeline.from_data(notes["pipeline"])
        storage_of(ours).mark_untrained(notes["untrained"])
    return ours


def _events(theirs: Any) -> list[dict[str, Any]]:
    """gensim notes each URL that it has opened."""
    return [
        {name: without_secrets(value) if isinstance(value, str) else value for name, value in event.items()}
        for event in getattr(theirs, "lifecycle_events", None) or []
    ]


def blank_model(kind: str, theirs: Any) -> WindowModel:
    """Our model with the settings of gensim's, and no words."""
    return KINDS[kind].model_class()(**model_settings(kind, theirs))


def _model(kind: str, theirs: Any, take: _Take) -> WindowModel:
    model = blank_model(kind, theirs)
    null = theirs.wv.key_to_index.get(NULL_WORD) if getattr(theirs, "null_word", 0) else None
    model.wv = words = _vectors(theirs.wv, take, None if null is None else NULL_WORD)
    if isinstance(model, Doc2Vec):
        model.dv = _vectors(theirs.dv, take)
        # gensim's intersect_word2vec_format needs a lock for each word, which shows that some were loaded.
        is_filled = hasattr(theirs.wv, CARRIED) or len(words.vectors_lockf) > 1
        if model.dbow and not (model.dbow_words or is_filled):
            storage_of(words).mark_untrained(RANDOM_WORDS)
    state = window_state_of(model)
    vars(state).update({name: getattr(theirs, name, None) or getattr(model, name) for name in COUNTERS})
    model.lifecycle_events = _events(theirs)
    if not len(model.wv):
        return model
    rows = [theirs.wv.key_to_index[key] for key in model.wv.index_to_key]
    if null is not None:
        state.hold(PADDING_TABLE, np.array(theirs.wv.vectors[null : null + 1]))
    if model.negative and getattr(theirs, "syn1neg", None) is not None:
        model.syn1neg = take(theirs.syn1neg) if len(rows) == len(theirs.syn1neg) else theirs.syn1neg[rows]
    if model.hs and getattr(theirs, "syn1", None) is not None:
        state.tree, model.syn1 = gensims_tree(theirs, rows, null, take)
    return model


def gensims_tree(theirs: Any, rows: list[int], null: int | None, take: _Take) -> tuple[Tree, np.ndarray]:
    """gensim's own tree, so that every trained node keeps its meaning. Its code 0 is the label 1."""
    points, codes = (theirs.wv.expandos[name] for name in ("point", "code"))
    nodes = np.concatenate([points[row] for row in rows]).astype(np.int32)
    bits = 1 - np.concatenate([codes[row] for row in rows]).astype(np.int64)
    owners, table = np.repeat(np.arange(len(rows)), [len(points[row]) for row in rows]), take(theirs.syn1)
    if null is not None:  # without the padding's leaf, the node above it has nothing left to decide
        spare = int(points[null][-1]) if len(points[null]) else len(table) - 1
        nodes, bits, owners = (array[nodes != spare] for array in (nodes, bits, owners))
        nodes, table = nodes - (nodes > spare), np.delete(table, spare, axis=0)
    starts, labels = np.searchsorted(owners, np.arange(len(rows) + 1)), np.zeros(len(rows), np.int64)
    np.bitwise_or.at(labels, owners, bits << (np.arange(len(bits)) - starts[owners]))
    return Tree(starts.astype(np.int64), nodes, labels), table


def _phrases(gensim: Any, theirs: Any) -> Phrases | FrozenPhrases:
    built_in = (
        name for name, own in SCORERS.items() if theirs.scoring is getattr(gensim.models.phrases, own)
    )
    ours = Phrases(
        min_count=theirs.min_count,
        threshold=theirs.threshold,
        max_vocab_size=getattr(theirs, "max_vocab_size", 1),
        delimiter=theirs.delimiter,
        scoring=next(built_in, theirs.scoring),
        connector_words=theirs.connector_words,
    )
    if isinstance(theirs, gensim.models.phrases.FrozenPhrases):
        frozen = FrozenPhrases(ours)
        frozen.phrasegrams = {phrase: float(score) for phrase, score in theirs.phrasegrams.items()}
        return frozen
    ours.vocab = PhraseCounts.from_dict(theirs.vocab)
    ours.min_reduce = theirs.min_reduce
    ours.corpus_word_count = theirs.corpus_word_count
    return ours
