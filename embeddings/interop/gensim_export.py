"""to_gensim: this package's objects as gensim's."""

import logging
from typing import Any

import numpy as np

from embeddings._extras import require
from embeddings.corpus.phrase_scores import BUILT_IN
from embeddings.corpus.phrases import FrozenPhrases, Phrases
from embeddings.errors import SettingError, WrongTypeError
from embeddings.interop.facebook import check_spellings
from embeddings.interop.gensim_names import KINDS, NULL_WORD, SCORERS, model_settings
from embeddings.models.base import Model
from embeddings.models.doc2vec import Doc2Vec
from embeddings.models.saving import COUNTERS
from embeddings.models.settings import checked_settings
from embeddings.models.weights import frozen_rows
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS
from embeddings.training.tree import Tree
from embeddings.vectors.keyed import KeyedVectors
from embeddings.vectors.subwords import END_OF_SENTENCE, FastTextKeyedVectors

logger = logging.getLogger(__name__)


def to_gensim(source: Any) -> Any:
    """A copy of a model, of vectors or of phrases, as gensim's class. gensim can train the model further.

    The pipeline, the history and the keywords that gensim lacks stay behind.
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
        f"to_gensim takes this package's {', '.join(KINDS)}, "
        f"not {type(source).__module__}.{type(source).__name__}."
    )


def _fill(theirs: Any, ours: KeyedVectors) -> Any:
    """Integer keys go into key_to_index too. gensim looks there first, so gaps among tags need no rows."""
    table = ours._table()
    theirs.index_to_key, theirs.key_to_index = ours.index_to_key[: len(table)], dict(ours.key_to_index)
    theirs.next_index = len(table)
    theirs.expandos = {name: np.array(values[: len(table)]) for name, values in ours.expandos.items()}
    for name in ours._ARRAYS:
        setattr(
            theirs, name, np.array(table if name == "vectors" else getattr(ours, name), np.float32, order="C")
        )
    if isinstance(ours, FastTextKeyedVectors):
        check_spellings(ours, "utf-8", "gensim")
        theirs.recalc_char_ngram_buckets()
        if (row := ours.key_to_index.get(END_OF_SENTENCE)) is not None:
            ngrams = theirs.vectors_ngrams[theirs.buckets_word[row]]  # which only gensim gives this token
            theirs.vectors_vocab[row] = table[row] * (len(ngrams) + 1) - ngrams.sum(axis=0)
    theirs.lifecycle_events = ours._events_as_data()
    return theirs


def _model(models: Any, ours: Model) -> Any:
    vars(ours).update(checked_settings(ours))
    if ours.window is None:
        raise SettingError(
            "gensim has no window=None. Set model.window to the longest sentence's length first."
        )
    theirs = getattr(models, ours._KIND)(**model_settings(ours._KIND, ours))
    vars(theirs).update({name: getattr(ours, name) for name in COUNTERS})
    theirs.lifecycle_events = ours._events_as_data()
    if ours.pipeline is not None:
        logger.info("gensim has no pipeline. Give its model the tokens of model.pipeline(text).")
    if not len(ours.wv):
        return theirs
    recipe, weights = ours._recipe(), ours._weights()
    tables = {name: weights.conformed(name, shape) for name, shape in recipe.shapes.items()}
    _fill(theirs.wv, ours.wv)
    if isinstance(ours, Doc2Vec):
        _fill(theirs.dv, ours.dv)
    theirs.wv.expandos["sample_int"] = recipe.keep_chances.astype(np.uint32)
    if recipe.tree is not None:
        theirs.wv.expandos |= _paths(recipe.tree)
    for name, attribute in ((OUTPUTS, "syn1neg"), (NODES, "syn1")):
        if name in tables:  # the padding, being a word there, has a row too
            rows = ((0, int(PADDING in tables)), (0, 0))
            setattr(theirs, attribute, np.ascontiguousarray(np.pad(tables[name], rows), np.float32))
    for name, frozen in frozen_rows(weights, ours._freeze, ours._pretrained_rows).items():
        if name in (WORDS, NGRAMS, DOCUMENTS):
            owner = theirs.dv if name == DOCUMENTS else theirs.wv
            setattr(owner, f"{weights.places[name][1]}_lockf", 1 - np.array(frozen, np.float32, ndmin=1))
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
    theirs.vocab = dict(zip(ours.vocab, ours.vocab._to_tensors()["counts"].tolist(), strict=True))
    for name in ("max_vocab_size", "min_reduce", "corpus_word_count"):
        setattr(theirs, name, getattr(ours, name))
    return theirs
