"""One pass over a corpus by gensim's rules, which are not ours: any hashable is a token, even a blank."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gensim.models import doc2vec, word2vec

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import Collector
from embeddings.corpus.lexicon import IdBlock
from embeddings.training.windows.recipe import WindowRecipe

_BLOCK_SIZE = 1 << 16  # words and documents
_STORED = {list, tuple, np.ndarray, str, range}
_FILE_READERS = (
    word2vec.LineSentence,
    word2vec.PathLineSentences,
    word2vec.Text8Corpus,
    doc2vec.TaggedLineDocument,
)


def read_pass(model: Any, documents: Iterable[Any], recipe: WindowRecipe) -> EncodedCorpus:
    """Ids are the model's rows of words, and the keys of tags are its rows of documents."""
    collector, rows = Collector(None, None), model.wv.key_to_index
    is_tagged, wanted = recipe.tags is not None, recipe.architecture.concatenated_tags
    ids: list[int] = []
    ends: list[int] = []
    tags: list[Any] = []

    def flush() -> None:
        closes = np.ones(len(ends), bool)
        collector.add(
            IdBlock(np.array(ids, np.int32), np.array(ends, np.int64), closes, tags if is_tagged else None)
        )
        del ids[:], ends[:], tags[:]

    for document in documents:
        known: Mapping[Any, int] = rows
        if is_tagged:
            tags.append([int(model.dv.get_index(tag)) for tag in document.tags if tag in model.dv])
            document = document.words
            if wanted and len(tags[-1]) != wanted:  # gensim counts such a document, and learns nothing of it
                tags[-1], known = [0] * wanted, {}
        ids += map(known.get, document, itertools.repeat(-1))
        ends.append(len(ids))
        if len(ids) + len(ends) >= _BLOCK_SIZE:
            flush()
    flush()
    return collector.finish(range(len(recipe.counts)), None, {})


def is_steady(documents: Any, is_tagged: bool) -> bool:
    """Whether a pass runs none of the user's code, so that the next one would give the same."""
    if type(documents) not in _STORED:
        return type(documents) in _FILE_READERS
    if not is_tagged:
        return set(map(type, documents)) <= _STORED
    return all(
        isinstance(each, tuple) and {type(each.words), type(each.tags)} <= _STORED  # type: ignore[attr-defined]
        for each in documents
    )
