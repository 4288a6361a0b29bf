"""Skip-gram and CBOW over character n-grams (Bojanowski et al., 2017)."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Unpack

from embeddings._gensim_names import top_level_names
from embeddings._public import public
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import EmbeddingsError, SettingError
from embeddings.models.base import Model, StateAttribute
from embeddings.models.settings import (
    EPOCHS,
    NS_EXPONENT,
    SAMPLE,
    SG,
    OptionKeywords,
    Settings,
    check_setting,
)
from embeddings.models.state import Kind
from embeddings.models.word2vec import word_architecture
from embeddings.training.recipe import Architecture
from embeddings.training.tables import NGRAM_TABLE, OWN_ROW_TABLE
from embeddings.vectors.subwords import FastTextKeyedVectors, has_ngrams, note_seed

__getattr__ = top_level_names(__name__)


def _architecture(settings: Settings, vectors: FastTextKeyedVectors) -> Architecture:
    inputs = (OWN_ROW_TABLE, NGRAM_TABLE) if vectors.bucket else (replace(OWN_ROW_TABLE, has_hot_rows=True),)
    return replace(word_architecture(settings, inputs), buckets=vectors.bucket)


@public()
class FastText(Model):
    """As Word2Vec, with n-grams of `min_n` to `max_n` characters hashed into `bucket` rows."""

    _KIND = Kind("FastText", _architecture)

    wv = StateAttribute[FastTextKeyedVectors]()
    word_ngrams = 1

    def __init__(
        self,
        sentences: Any = None,
        corpus_file: Any = None,
        sg: int = SG,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int | None = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = SAMPLE,
        seed: int = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        negative: int = 5,
        ns_exponent: float = NS_EXPONENT,
        cbow_mean: int = 1,
        hashfxn: Callable[[Any], int] = hash,
        epochs: int = EPOCHS,
        null_word: int = 0,
        min_n: int = 3,
        max_n: int = 6,
        sorted_vocab: int = 1,
        bucket: int = 2000000,
        trim_rule: TrimRule | None = None,
        batch_words: int = 10000,
        callbacks: Iterable[Any] = (),
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        row_rates: bool = False,
        max_waiting_words: int | None = None,
        **options: Unpack[OptionKeywords],
    ) -> None:
        super().__init__(locals(), options)
        if word_ngrams != 1:
            raise SettingError("word_ngrams must be 1. To join words, use Phrases; for no subwords, max_n=0.")
        self.wv = FastTextKeyedVectors(self.vector_size, min_n, max_n, bucket)
        if not has_ngrams(self.wv):
            self.wv.bucket = 0
        self._start(sentences, corpus_file, trim_rule, callbacks)

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        super().__setstate__(pickled)
        with contextlib.suppress(EmbeddingsError):  # a seed that was set wrongly is for train() to refuse
            note_seed(self.wv, check_setting("seed", self.seed), is_guess=True)
