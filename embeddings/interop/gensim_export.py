"""to_gensim: this package's objects as gensim's."""

import logging
from typing import Any

import numpy as np

from embeddings._extras import require
from embeddings._messages import advice, setting
from embeddings._public import public
from embeddings.corpus.phrases.learning import FrozenPhrases, Phrases
from embeddings.corpus.phrases.scores import BUILT_IN
from embeddings.errors import SettingError, WrongTypeError
from embeddings.interop.facebook import check_spellings
from embeddings.interop.gensim_names import CARRIED, GENSIM_CLASSES, NULL_WORD, SCORERS, model_settings
from embeddings.io.stored_objects import events_as_data
from embeddings.models.base import Model
from embeddings.models.settings import Settings
from embeddings.models.state import COUNTERS
from embeddings.models.window_state import window_state_of
from embeddings.training.tables import PADDING
from embeddings.training.windows.tree import Tree
from embeddings.vectors.keyed import FastTextKeyedVectors, KeyedVectors
from embeddings.vectors.storage import storage_of
from embeddings.vectors.subword_storage import END_OF_SENTENCE

logger = logging.getLogger(__name__)


@public()
def to_gensim(source: Any) -> Any:
    """A copy of a model, of vectors or of phrases, as gensim's class. gensim can train the model further.

    The history and the keywords that gensim lacks stay behind. The pipeline is kept for from_gensim.
    """
    models = require("gensim.models", "gensim", "to_gensim")
    if isinstance(source, Model):
        return _model(models, source)
    if isinstance(source, Phrases | FrozenPhrases):
        return _phrases(models, source)
    if isinstance(source, FastTextKeyedVectors):
        sizes = source.vector_size, source.min_n, source.max_n, source.bucket
        return _fill(models.fasttext.FastTextKeyedVectors(*sizes), source)
    if isinstance(source, KeyedVectors):
        return _fill(models.KeyedVectors(source.vector_size), source)
    raise WrongTypeError(
        f"to_gensim takes this package's {', '.join(GENSIM_CLASSES)}, "
        f"not {type(source).__module__}.{type(source).__name__}."
    )


def _fill(theirs: Any, ours: KeyedVectors) -> Any:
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
    setattr(
        theirs,
        CARRIED,
        {"pipeline": ours.pipeline and ours.pipeline.to_data(), "untrained": storage.untrained},
    )
    return theirs


def _model(models: Any, ours: Model) -> Any:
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
    theirs = getattr(models, state.kind.name)(**model_settings(state.kind.name, ours))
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
    points = np.split(tree.nodes.astype(np.uint32), tree.starts[1:-1])
    codes = (
        (1 - (labels >> np.arange(len(path)) & 1)).astype(np.uint8)
        for labels, path in zip(tree.labels, points, strict=True)
    )
    return {
        "point": np.fromiter(points, object, len(points)),
        "code": np.fromiter(codes, object, len(points)),
    }


def _add_null_word(vectors: Any, padding: np.ndarray) -> None:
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


def _phrases(models: Any, ours: Phrases | FrozenPhrases) -> Any:
    built_in = (name for name in SCORERS if ours.scoring is BUILT_IN[name])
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
