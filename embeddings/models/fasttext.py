"""Skip-gram and CBOW over character n-grams (Bojanowski et al., 2017)."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from embeddings.errors import SettingError
from embeddings.models.base import Model
from embeddings.models.vocabulary import TrimRule
from embeddings.training.tables import NGRAMS, WORDS
from embeddings.vectors.subwords import FastTextKeyedVectors


class FastText(Model):
    """As Word2Vec, with n-grams of `min_n` to `max_n` characters hashed into `bucket` rows."""

    _KIND = "FastText"
    _REPORT_NAMES = Model._REPORT_NAMES | {WORDS: "syn0_vocab"}

    wv: FastTextKeyedVectors
    word_ngrams = 1

    def __init__(
        self,
        sentences: Any = None,
        corpus_file: Any = None,
        sg: int = 0,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = 0.025,
        window: int | None = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = 1e-3,
        seed: int = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: Callable[[Any], int] = hash,
        epochs: int = 5,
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
        **options: Any,
    ) -> None:
        super().__init__(locals(), options)
        if word_ngrams != 1:
            raise SettingError("word_ngrams must be 1. To join words, use Phrases; for no subwords, max_n=0.")
        self.wv = FastTextKeyedVectors(self.vector_size, min_n, max_n, bucket)
        if not self.wv._has_ngrams():
            self.wv.bucket = 0
        self._start(sentences, corpus_file, trim_rule, callbacks)

    def _architecture(self) -> dict[str, Any]:
        return super()._architecture() | {"buckets": self.wv.bucket}

    def _places(self) -> dict[str, tuple[Any, str]]:
        return super()._places() | {WORDS: (self.wv, "vectors_vocab"), NGRAMS: (self.wv, "vectors_ngrams")}

    def _ngram_index(self) -> tuple[np.ndarray, np.ndarray] | None:
        return self.wv._ngram_rows() if self.wv.bucket else None

    def _subword_settings(self) -> dict[str, Any]:
        return self.wv._subword_settings() or {}

    def _compose(self) -> None:
        self.wv.adjust_vectors()
