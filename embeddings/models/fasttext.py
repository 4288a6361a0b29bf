"""Skip-gram and CBOW over character n-grams (Bojanowski et al., 2017)."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from embeddings._gensim_names import top_level_names
from embeddings._public import public
from embeddings._types import CorpusLike, PathOrFile
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import SettingError
from embeddings.models.base import StateAttribute
from embeddings.models.kinds import KINDS
from embeddings.models.settings import (
    ALPHA,
    BUCKET,
    EPOCHS,
    MIN_COUNT,
    NS_EXPONENT,
    ROW_RATES,
    SAMPLE,
    SG,
    Settings,
    check_setting,
)
from embeddings.models.window_model import WindowModel
from embeddings.models.window_state import WindowState, window_architecture
from embeddings.training.tables import NGRAM_TABLE, NGRAMS, OWN_ROW_TABLE, Tables
from embeddings.training.windows.recipe import WindowArchitecture
from embeddings.vectors.keyed import FastTextKeyedVectors
from embeddings.vectors.subword_storage import SubwordStorage

__getattr__ = top_level_names(__name__)

_WHOLE_WORD_TABLE = replace(OWN_ROW_TABLE, has_hot_rows=True)


class FastTextState(WindowState):
    kind = KINDS["FastText"]
    HIGHEST_RATES = (0.035, 0.025)  # beyond that, words' own rows crowd out their n-grams
    wv: FastTextKeyedVectors

    def architecture(self, settings: Settings) -> WindowArchitecture:
        if not self.wv.bucket:
            return window_architecture(settings, (_WHOLE_WORD_TABLE,))
        return window_architecture(settings, (OWN_ROW_TABLE, replace(NGRAM_TABLE, rows=int(self.wv.bucket))))

    def arguments(self, settings: Settings) -> dict[str, int]:
        return {name: getattr(self.wv, name) for name in self.kind.arguments}

    def by_effort(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        """Trained n-grams would not survive other buckets."""
        found = super().by_effort(settings, counts)
        return found | {"bucket": self.wv.bucket} if self.train_count or not self.wv.bucket else found

    def chosen_settings(self, settings: Settings, counts: np.ndarray) -> dict[str, Any]:
        chosen = super().chosen_settings(settings, counts)
        self.wv.bucket = chosen.pop("bucket", self.wv.bucket)
        return chosen

    def compose(self, moving: bool = False) -> None:
        SubwordStorage(self.wv).compose_when_read(moving)

    def ngram_index(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The last one serves while it is right, and where words were only added, only they are hashed."""
        if not self.wv.bucket:
            return None
        storage, keys = SubwordStorage(self.wv), self.wv.index_to_key
        made_for, known, index = self._kept.get("ngrams", (None, [], None))
        if made_for == storage.subword_settings() and known == keys:
            return index
        if made_for == storage.subword_settings() and known == keys[: len(known)]:
            starts, rows = storage.ngram_rows(keys[len(known) :])
            index = np.concatenate([index[0], starts[1:] + index[0][-1]]), np.concatenate([index[1], rows])
        else:
            index = storage.ngram_rows()
        self._kept["ngrams"] = storage.subword_settings(), list(keys), index
        return index

    def pack_tables(self, tables: Tables) -> Tables:
        """Without the n-grams never seen."""
        seen = SubwordStorage(self.wv).pack_seen(tables[NGRAMS]) if NGRAMS in tables else {}
        return {name: table for name, table in tables.items() if not (seen and name == NGRAMS)} | seen

    def unpack_tables(self, tensors: Tables) -> Tables:
        seen = SubwordStorage(self.wv).unpack_seen(tensors)
        tables = {name: table for name, table in tensors.items() if "." not in name}
        return tables if seen is None else tables | {NGRAMS: seen.whole()}


@public()
class FastText(WindowModel):
    """As Word2Vec, with n-grams of `min_n` to `max_n` characters hashed into `bucket` rows.

    `effort` chooses `bucket` too.
    """

    _STATE = FastTextState

    wv = StateAttribute[FastTextKeyedVectors]()
    word_ngrams = 1

    def __init__(
        self,
        sentences: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
        sg: int = SG,
        hs: int = 0,
        vector_size: int = 100,
        alpha: float = ALPHA,
        window: int | None = 5,
        min_count: int = MIN_COUNT,
        max_vocab_size: int | None = None,
        word_ngrams: int = 1,
        sample: float = SAMPLE,
        seed: int = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        negative: int = 5,
        ns_exponent: float = NS_EXPONENT,
        cbow_mean: int = 1,
        hashfxn: Callable[[str], int] = hash,
        epochs: int = EPOCHS,
        null_word: int = 0,
        min_n: int = 3,
        max_n: int = 6,
        sorted_vocab: int = 1,
        bucket: int = BUCKET,
        trim_rule: TrimRule | None = None,
        batch_words: int = 10000,
        callbacks: Iterable[object] = (),
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        effort: str | None = None,
        row_rates: int = ROW_RATES,
        max_waiting_words: int | None = None,
        **options: Any,
    ) -> None:
        if word_ngrams != 1:
            raise SettingError("word_ngrams must be 1. To join words, use Phrases; for no subwords, max_n=0.")
        wv = FastTextKeyedVectors(check_setting("vector_size", vector_size), min_n, max_n, bucket)
        if not SubwordStorage(wv).has_ngrams:
            wv.bucket = 0
        self._start(sentences, locals(), options, wv=wv)

    def estimate_memory(
        self, vocab_size: int | None = None, report: dict[str, int] | None = None
    ) -> dict[str, int]:
        report = {} if report is None else report
        if self.wv.bucket:
            report["buckets_word"] = sum(array.nbytes for array in SubwordStorage(self.wv).ngram_rows())
        return super().estimate_memory(vocab_size, report)
