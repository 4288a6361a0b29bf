"""Skip-gram and CBOW (Mikolov et al., 2013)."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from embeddings._gensim_names import top_level_names
from embeddings._public import public
from embeddings.corpus.encoder import Encoder
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import StateError
from embeddings.models.kinds import KINDS
from embeddings.models.likelihood import log_likelihoods
from embeddings.models.settings import EPOCHS, NS_EXPONENT, SAMPLE, SG, Settings
from embeddings.models.training_input import as_stored
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import WindowState
from embeddings.training.tables import NODES, WORDS

__getattr__ = top_level_names(__name__)


class Word2VecState(WindowState):
    kind = KINDS["Word2Vec"]


@public()
class Word2Vec(WindowModel):
    """Word vectors, in `wv`. Given a corpus, the constructor builds the vocabulary and trains.

    The arguments are gensim's, and `options` are described in docs/training.md. `hashfxn`, `batch_words`
    and `compute_loss` have no effect.
    """

    _STATE = Word2VecState

    def __init__(
        self,
        sentences: Any = None,
        corpus_file: Any = None,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int | None = 5,
        min_count: int = 5,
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
        hashfxn: Callable[[Any], int] = hash,
        epochs: int = EPOCHS,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = 10000,
        compute_loss: bool = False,
        callbacks: Iterable[Any] = (),
        comment: str | None = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        row_rates: bool = False,
        max_waiting_words: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(locals(), options)
        self._start(sentences, corpus_file, trim_rule, callbacks)

    def score(
        self,
        sentences: Any,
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
        scores = (log_likelihoods(recipe, tables[WORDS], tables[NODES], corpus) for corpus in batches)
        return np.concatenate([np.zeros(0, np.float32), *scores])
