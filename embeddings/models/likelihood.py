"""The log-likelihood of text under hierarchical softmax (Taddy, 2015)."""

from collections.abc import Iterator

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.training.windows.recipe import EACH, MEAN, WindowRecipe

_BLOCK_NUMBERS = 1 << 20


def log_likelihoods(
    recipe: WindowRecipe, words: np.ndarray, nodes: np.ndarray, corpus: EncodedCorpus
) -> np.ndarray:
    """A sum for each document. Unknown words are left out, and no window is shrunk and no word dropped."""
    known = np.flatnonzero(corpus.ids >= 0)
    ids = corpus.ids[known]
    sentences = np.searchsorted(corpus.sentence_starts, known, "right") - 1
    documents = np.searchsorted(corpus.document_starts, sentences, "right") - 1
    by_word = np.concatenate([np.zeros(0), *_score_words(recipe, words, nodes, ids, sentences)])
    return np.bincount(documents, by_word, corpus.document_count).astype(np.float32)


def _score_words(
    recipe: WindowRecipe, words: np.ndarray, nodes: np.ndarray, ids: np.ndarray, sentences: np.ndarray
) -> Iterator[np.ndarray]:
    tree, combination = recipe.tree, recipe.architecture.combination
    assert tree is not None
    longest = int(np.bincount(sentences).max(initial=1))
    window = min(recipe.architecture.window or longest, longest)
    offsets, depths = np.r_[-window:0, 1 : window + 1], np.diff(tree.starts)
    levels = np.arange(depths.max())
    step = max(1, _BLOCK_NUMBERS // ((len(offsets) + len(levels)) * recipe.architecture.size))
    for start in range(0, len(ids), step):
        centres = np.arange(start, min(start + step, len(ids)))[:, None]
        around = np.clip(centres + offsets, 0, len(ids) - 1)
        present = (around == centres + offsets) & (sentences[around] == sentences[centres])
        inputs = words[ids[around]] * present[..., None]
        if combination != EACH:
            divisors = np.maximum(present.sum(axis=1), 1)[:, None, None] if combination == MEAN else 1
            inputs, present = inputs.sum(axis=1, keepdims=True) / divisors, np.ones((1, 1), bool)
        targets = ids[centres]
        on_path = levels < depths[targets]
        path = nodes[tree.nodes[np.where(on_path, tree.starts[targets] + levels, 0)]]
        signs = 2 * (tree.labels[targets] >> levels & 1) - 1
        losses = np.logaddexp(0, -signs[:, None] * (inputs @ path.transpose(0, 2, 1)))
        yield -(losses * on_path[:, None] * present[..., None]).sum(axis=(1, 2))
