"""Models, vectors and phrases, converted from gensim's classes and to them."""

import logging
import os
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from embeddings._checks import whole_number
from embeddings._extras import require
from embeddings._messages import advice, setting
from embeddings._public import public
from embeddings.corpus.phrases.counts import PhraseCounts
from embeddings.corpus.phrases.learning import FrozenPhrases, Phrases
from embeddings.corpus.phrases.scores import BUILT_IN
from embeddings.errors import (
    FormatError,
    InputError,
    MissingFileError,
    SettingError,
    WrongTypeError,
    without_secrets,
)
from embeddings.interop.facebook import check_spellings
from embeddings.io.stored_objects import events_as_data
from embeddings.io.streams import clean_error, clean_logs, is_local_file, source_name
from embeddings.io.vector_files.detection import detect_format
from embeddings.io.vector_files.vector_input import VectorTable, distinct, open_vectors
from embeddings.models.base import Model
from embeddings.models.doc2vec import Doc2Vec
from embeddings.models.kinds import KINDS
from embeddings.models.settings import Settings, check_setting
from embeddings.models.state import COUNTERS
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import window_state_of
from embeddings.text import Pipeline
from embeddings.training.tables import PADDING, PADDING_TABLE
from embeddings.training.windows.tree import Tree
from embeddings.vectors.keyed import FastTextKeyedVectors, KeyedVectors
from embeddings.vectors.spelling import plain_key
from embeddings.vectors.storage import RANDOM_WORDS, storage_of
from embeddings.vectors.subword_storage import END_OF_SENTENCE, SubwordStorage

if TYPE_CHECKING:
    from gensim import models as gensims

logger = logging.getLogger(__name__)

# Subclasses first: gensim's Doc2Vec and FastText are kinds of its Word2Vec.
GENSIM_CLASSES = ("Doc2Vec", "FastText", "Word2Vec", "KeyedVectors", "Phrases")
_SCORERS = {"default": "original_scorer", "npmi": "npmi_scorer"}
_CARRIED = "embeddings_notes"  # on gensim's vectors, as plain data: what ours know and they have no place for
NULL_WORD = "\0"  # gensim keeps dm_concat's padding among the words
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
        return _our_phrases(gensim, source)
    kind = next((kind for kind in GENSIM_CLASSES if isinstance(source, getattr(gensim.models, kind))), None)
    if kind is None:
        raise WrongTypeError(
            f"from_gensim takes gensim's {', '.join(GENSIM_CLASSES)} or the path of one, "
            f"not {type(source).__module__}.{type(source).__name__}."
        )
    return _our_vectors(source, take) if kind == "KeyedVectors" else _our_model(kind, source, take)


def _unpickled(gensim: ModuleType, path: str) -> Any:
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


def _our_vectors(theirs: "gensims.KeyedVectors", take: _Take, without: str | None = None) -> KeyedVectors:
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
    if notes := getattr(theirs, _CARRIED, None):
        ours.pipeline = notes["pipeline"] and Pipeline.from_data(notes["pipeline"])
        storage_of(ours).mark_untrained(notes["untrained"])
    return ours


def _events(theirs: "gensims.Word2Vec") -> list[dict[str, Any]]:
    """gensim notes each URL that it has opened."""
    return [
        {name: without_secrets(value) if isinstance(value, str) else value for name, value in event.items()}
        for event in getattr(theirs, "lifecycle_events", None) or []
    ]


def blank_model(kind: str, theirs: "gensims.Word2Vec") -> WindowModel:
    """Our model with the settings of gensim's, and no words."""
    return KINDS[kind].model_class()(**_settings_of(kind, theirs))


def _settings_of(kind: str, model: Any) -> dict[str, Any]:
    """The constructor's arguments for a model of either package."""
    names = KINDS[kind].attributes.keys() - {
        "effort",
        "row_rates",
        "max_waiting_words",
        "automatic",
    }  # gensim has none
    settings = {name: value for name in names if (value := vars(model).get(name)) is not None}
    settings["workers"] = check_setting("workers", settings.get("workers"))
    settings["seed"] = whole_number("seed", settings.get("seed", 1), 0) % 2**32
    if kind == "Doc2Vec":
        settings["dm"] = 1 - int(settings.pop("sg"))
    if kind == "FastText":
        settings = {name: settings[name] for name in settings.keys() - {"comment", "compute_loss"}}
        settings |= {name: getattr(model.wv, name) for name in KINDS[kind].arguments}
    return settings


def _our_model(kind: str, theirs: "gensims.Word2Vec", take: _Take) -> WindowModel:
    model = blank_model(kind, theirs)
    null = theirs.wv.key_to_index.get(NULL_WORD) if getattr(theirs, "null_word", 0) else None
    model.wv = words = _our_vectors(theirs.wv, take, None if null is None else NULL_WORD)
    if isinstance(model, Doc2Vec):
        model.dv = _our_vectors(theirs.dv, take)
        # gensim's intersect_word2vec_format needs a lock for each word, which shows that some were loaded.
        is_filled = hasattr(theirs.wv, _CARRIED) or len(words.vectors_lockf) > 1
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


def gensims_tree(
    theirs: "gensims.Word2Vec", rows: list[int], null: int | None, take: _Take
) -> tuple[Tree, np.ndarray]:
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


def _our_phrases(gensim: ModuleType, theirs: "gensims.Phrases") -> Phrases | FrozenPhrases:
    built_in = (
        name for name, own in _SCORERS.items() if theirs.scoring is getattr(gensim.models.phrases, own)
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


@public()
def to_gensim(source: Any) -> Any:
    """A copy of a model, of vectors or of phrases, as gensim's class. gensim can train the model further.

    The history and the keywords that gensim lacks stay behind. The pipeline is kept for from_gensim.
    """
    models = require("gensim.models", "gensim", "to_gensim")
    if isinstance(source, Model):
        return _their_model(models, source)
    if isinstance(source, Phrases | FrozenPhrases):
        return _their_phrases(models, source)
    if isinstance(source, FastTextKeyedVectors):
        sizes = source.vector_size, source.min_n, source.max_n, source.bucket
        return _fill(models.fasttext.FastTextKeyedVectors(*sizes), source)
    if isinstance(source, KeyedVectors):
        return _fill(models.KeyedVectors(source.vector_size), source)
    raise WrongTypeError(
        f"to_gensim takes this package's {', '.join(GENSIM_CLASSES)}, "
        f"not {type(source).__module__}.{type(source).__name__}."
    )


def _fill(theirs: "gensims.KeyedVectors", ours: KeyedVectors) -> "gensims.KeyedVectors":
    """Integer keys go into key_to_index too. gensim looks there first, so gaps among tags need no rows."""
    storage = storage_of(ours)
    storage.verify()
    table = storage.table()
    theirs.index_to_key, theirs.key_to_index = ours.index_to_key[: len(table)], dict(ours.key_to_index)
    theirs.next_index = len(table)
    theirs.expandos = {name: np.array(values[: len(table)]) for name, values in ours.expandos.items()}
    for name in storage.ARRAYS:
        array = table if name == "vectors" else storage.array(name)
        setattr(theirs, name, np.array(array, np.float32, order="C"))
    if isinstance(ours, FastTextKeyedVectors):
        check_spellings(ours, "utf-8", "gensim")
        theirs.recalc_char_ngram_buckets()
        if (row := ours.key_to_index.get(END_OF_SENTENCE)) is not None:
            ngrams = theirs.vectors_ngrams[theirs.buckets_word[row]]  # which only gensim gives this token
            theirs.vectors_vocab[row] = table[row] * (len(ngrams) + 1) - ngrams.sum(axis=0)
    theirs.lifecycle_events = events_as_data(ours)
    notes = {"pipeline": ours.pipeline and ours.pipeline.to_data(), "untrained": storage.untrained}
    setattr(theirs, _CARRIED, notes)
    return theirs


def _their_model(models: ModuleType, ours: Model) -> "gensims.Word2Vec":
    state, settings = window_state_of(ours).followed(), Settings.of(ours)
    if state.kind.name not in GENSIM_CLASSES:
        raise WrongTypeError(
            f"gensim has no {state.kind.name}, but it can hold the vectors: "
            + advice("use to_gensim(model.wv).", "export them with --format word2vec.")
        )
    if ours.window is None:
        raise SettingError(
            f"gensim has no {setting('window', None)}. Set model.window to the longest sentence's length "
            "first."
        )
    theirs = getattr(models, state.kind.name)(**_settings_of(state.kind.name, ours))
    vars(theirs).update({name: getattr(ours, name) for name in COUNTERS})
    theirs.lifecycle_events = events_as_data(ours)
    if ours.pipeline is not None:
        logger.info("gensim has no pipeline. Give its model the tokens of model.pipeline(text).")
    if not len(ours.wv):
        return theirs
    recipe = state.recipe(settings)
    tables, frozen = state.tables(recipe.architecture), state.frozen_rows(recipe.architecture)
    for name, vectors in state.vectors().items():
        _fill(getattr(theirs, name), vectors)
    theirs.wv.expandos["sample_int"] = recipe.keep_chances.astype(np.uint32)
    if recipe.tree is not None:
        theirs.wv.expandos |= _paths(recipe.tree)
    for spec in recipe.architecture.tables:
        if spec.is_output:  # the padding, being a word there, has a row too
            rows = ((0, int(PADDING in tables)), (0, 0))
            setattr(theirs, spec.attribute, np.ascontiguousarray(np.pad(tables[spec.name], rows), np.float32))
        elif spec.owner and spec.name in frozen:
            locks = 1 - np.array(frozen[spec.name], np.float32, ndmin=1)
            setattr(getattr(theirs, spec.owner), f"{spec.attribute}_lockf", locks)
    if PADDING in tables:
        _add_null_word(theirs.wv, tables[PADDING])
    if ours.negative:
        theirs.make_cum_table()
    return theirs


def _paths(tree: Tree) -> dict[str, np.ndarray]:
    nodes = np.split(tree.nodes.astype(np.uint32), tree.starts[1:-1])
    codes = (
        (1 - (labels >> np.arange(len(path)) & 1)).astype(np.uint8)
        for labels, path in zip(tree.labels, nodes, strict=True)
    )
    return {"point": np.fromiter(nodes, object, len(nodes)), "code": np.fromiter(codes, object, len(nodes))}


def _add_null_word(vectors: "gensims.KeyedVectors", padding: np.ndarray) -> None:
    """It is only ever an input, so it needs no path in the tree."""
    vectors.key_to_index[NULL_WORD] = len(vectors.index_to_key)
    vectors.index_to_key.append(NULL_WORD)
    vectors.vectors = np.concatenate([vectors.vectors, padding], dtype=np.float32)
    vectors.next_index += 1
    if len(vectors.vectors_lockf) > 1:
        vectors.vectors_lockf = np.append(vectors.vectors_lockf, np.float32(1))
    for name, values in vectors.expandos.items():
        values = vectors.expandos[name] = np.append(values, np.zeros(1, values.dtype))
        if name in ("point", "code"):
            values[-1] = values[0][:0]
    vectors.expandos["count"][-1] = 1


def _their_phrases(models: ModuleType, ours: Phrases | FrozenPhrases) -> "gensims.Phrases":
    built_in = (name for name in _SCORERS if ours.scoring is BUILT_IN[name])
    theirs = models.Phrases(
        min_count=ours.min_count,
        delimiter=ours.delimiter,
        threshold=1,  # the constructor would refuse some that a custom scorer needs
        scoring=next(built_in, ours.scoring) or "default",
        connector_words=ours.connector_words,
    )
    theirs.threshold = ours.threshold
    if isinstance(ours, FrozenPhrases):
        frozen = theirs.freeze()
        frozen.phrasegrams = dict(ours.phrasegrams)
        return frozen
    theirs.vocab = ours.vocab.to_dict()
    for name in ("max_vocab_size", "min_reduce", "corpus_word_count"):
        setattr(theirs, name, getattr(ours, name))
    return theirs
