"""Skip-gram and CBOW (Mikolov et al., 2013)."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from embeddings._gensim_names import top_level_names
from embeddings._public import public
from embeddings._types import CorpusLike, PathOrFile
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import Encoder
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import StateError
from embeddings.models.kinds import KINDS
from embeddings.models.settings import ALPHA, EPOCHS, MIN_COUNT, NS_EXPONENT, ROW_RATES, SAMPLE, SG, Settings
from embeddings.models.training_input import as_stored
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import WindowState
from embeddings.training.tables import NODES, WORDS
from embeddings.training.windows.recipe import EACH, MEAN, WindowRecipe

__getattr__ = top_level_names(__name__)

_BLOCK_NUMBERS = 1 << 20


class Word2VecState(WindowState):
    kind = KINDS["Word2Vec"]


@public()
class Word2Vec(WindowModel):
    """Word vectors, in `wv`. Given a corpus, the constructor builds the vocabulary and trains.

    The arguments are gensim's, and `options` are described in docs/training.md. `hashfxn`, `batch_words`
    and `compute_loss` have no effect. With `effort` of "quick" or "full", the corpus chooses each of
    `epochs`, `alpha`, `sample`, `min_count` and `row_rates` that is not given.
    """

    _STATE = Word2VecState

    def __init__(
        self,
        sentences: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
        vector_size: int = 100,
        alpha: float = ALPHA,
        window: int | None = 5,
        min_count: int = MIN_COUNT,
        max_vocab_size: int | None = None,
        sample: float = SAMPLE,
        seed: int = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        sg: int = SG,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = NS_EXPONENT,
        cbow_mean: int = 1,
        hashfxn: Callable[[str], int] = hash,
        epochs: int = EPOCHS,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = 10000,
        compute_loss: bool = False,
        callbacks: Iterable[object] = (),
        comment: str | None = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        effort: str | None = None,
        row_rates: int = ROW_RATES,
        max_waiting_words: int | None = None,
        **options: Any,
    ) -> None:
        self._start(sentences, locals(), options)

    def score(
        self,
        sentences: CorpusLike,
        total_sentences: int = 1000000,
        chunksize: int = 100,
        queue_factor: int = 2,
        report_delay: float = 1,
    ) -> np.ndarray:
        """Each sentence's log-likelihood, for a model with hs=1. The other arguments have no effect."""
        if not self.hs:
            raise StateError("score() needs the probabilities of hierarchical softmax. Train with hs=1.")
        state = self._state.followed()
        state.require_usable()
        recipe = state.recipe(Settings.of(self))
        tables = state.tables(recipe.architecture)
        from embeddings.vectors.matching import pipeline_for  # which training never loads

        encoder = Encoder(
            state.wv.index_to_key, pipeline_for(state.wv, sentences), partial(as_stored, state.wv)
        )
        batches = encoder.batches(sentences)
        scores = (_log_likelihoods(recipe, tables[WORDS], tables[NODES], corpus) for corpus in batches)
        return np.concatenate([np.zeros(0, np.float32), *scores])


def _log_likelihoods(
    recipe: WindowRecipe, words: np.ndarray, nodes: np.ndarray, corpus: EncodedCorpus
) -> np.ndarray:
    """Of each document (Taddy, 2015). Unknown words are left out, and nothing is shrunk or thinned."""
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
