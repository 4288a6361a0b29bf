"""WindowModel: the rest of gensim's face, for the kinds that learn from windows of words.

Predicting is imported when it is asked for, so that training loads none of it.
"""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings._messages import setting
from embeddings._types import CorpusLike, Key, PathOrFile
from embeddings.corpus.inputs import is_log
from embeddings.corpus.truncation import TrimRule
from embeddings.errors import InputError, SettingError, StateError, WrongTypeError
from embeddings.models.base import Model, OwnTable
from embeddings.models.settings import BY_EFFORT, FOR_RECOMMENDING, Default, Options, Settings, check_setting
from embeddings.models.training_input import holds_out
from embeddings.models.vocabulary import Counted, Growth
from embeddings.models.window_state import WindowState
from embeddings.text.pipeline import settled_like
from embeddings.training.windows.recipe import subsampling
from embeddings.vectors.key_filters import Allowed, Excluded
from embeddings.vectors.keyed import KeyedVectors

logger = logging.getLogger(__name__)

_SAMPLER_RANGE = 2**31 - 1


class WindowModel(Model):
    _state: WindowState

    syn1neg = OwnTable()
    syn1 = OwnTable()
    null_word = 0

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Key, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """As build_vocab, from each word's count."""
        for word in word_freq:
            if not isinstance(word, str | int | np.integer):
                raise WrongTypeError(f"word_freq has the key {word!r}. A word is a string or an integer.")
            if isinstance(word, str) and not word.strip():
                raise InputError(f"word_freq has the empty word {word!r}. Remove it.")
        keys = [word if isinstance(word, str) else int(word) for word in word_freq]
        counted = Counted(keys, _checked_counts(word_freq))
        taken = {
            "corpus_count": corpus_count or 0,
            "corpus_total_words": int(counted.counts.sum()),
            "raw_vocab": dict(word_freq) if keep_raw_vocab else {},
        }
        self._grow(lambda growth: growth.from_counts(counted, None, **taken), update, trim_rule)

    def scan_vocab(
        self,
        corpus_iterable: CorpusLike | None = None,
        corpus_file: PathOrFile | None = None,
        progress_per: int = 10000,
        *,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
    ) -> tuple[int, int]:
        """Count a corpus into `raw_vocab`, and return its numbers of words and documents.

        `progress_per` and `workers` have no effect.
        """
        state, source = self._state, self._source(corpus_iterable, corpus_file)
        corpus = state.exclusively(lambda: Growth(self, False, trim_rule).count(source, state.pipeline))
        vars(state).update(
            scanned=corpus, raw_vocab=dict(zip(corpus.keys, corpus.counts.tolist(), strict=True))
        )
        return corpus.word_count, corpus.document_count

    def prepare_vocab(
        self,
        update: bool = False,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        min_count: int | None = None,
        sample: float | None = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Cut `raw_vocab` and make the tables, and report the cut. With `dry_run`, only report it."""
        if not self.raw_vocab:
            raise StateError("There are no counts to cut. Call scan_vocab() first, or use build_vocab().")
        given = {"min_count": min_count, "sample": sample}
        settings = {name: check_setting(name, value) for name, value in given.items() if value is not None}
        counted, corpus = Counted(list(self.raw_vocab), _checked_counts(self.raw_vocab)), self._state.scanned
        growth = Growth(self, update, trim_rule or self._state.deferred.get("trim_rule"), None, **settings)
        kept = growth.cut(counted, int(counted.counts.sum()), allow_empty=True)[0].counts
        taken: dict[str, Any] = {} if keep_raw_vocab else {"raw_vocab": {}, "scanned": None}
        if corpus is not None:
            taken["pipeline"] = settled_like(self.pipeline, corpus.pipeline)
        if not dry_run:
            self._grow(
                lambda growth: growth.from_counts(counted, corpus, **taken), update, trim_rule, **settings
            )
        chances = subsampling(kept, settings.get("sample", check_setting("sample", self.sample)))
        return {
            "drop_unique": len(counted.keys) - len(kept),
            "retain_total": int(kept.sum()),
            "downsample_unique": int((chances < 1).sum()),
            "downsample_total": int(chances @ kept),
            "num_retained_words": len(kept),
        }

    def prepare_weights(self, update: bool = False) -> None:
        """Has no effect: prepare_vocab has made the tables."""
        self._state.counts()

    def predict_output_word(
        self, context_words_list: Iterable[Key], topn: int = 10
    ) -> list[tuple[Any, float]] | None:
        """The likeliest centre words for a context, with probabilities; None if no word of it is known."""
        from embeddings.models.predicting import likeliest_words

        return likeliest_words(self, context_words_list, topn)

    def predict_output_words(
        self,
        contexts: CorpusLike | np.ndarray,
        topn: int = 10,
        *,
        allowed: Allowed = None,
        exclude: Excluded = None,
        device: str = "auto",
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likeliest rows of `wv` and their probabilities, as two arrays with a row for each context.

        `contexts` is lists of words, a Corpus, or a matrix of vectors such as `model.dv[tags]`. `allowed` and
        `exclude` are as in `wv.search`, and change no probability. A place that is left unfilled has row -1
        and probability 0, as all have where no word of the context is known.
        """
        from embeddings.models.predicting import likeliest_rows

        return likeliest_rows(self, contexts, topn, allowed, exclude, device)

    def evaluate_last_items(
        self, documents: CorpusLike, topn: int = 10, *, repeats: bool = False, device: str = "auto"
    ) -> dict[str, Any]:
        """The hit rate "score" and popularity's "baseline", over documents of two items or more.

        The `window` items before a document's last are the context, and a hit has the last among the `topn`
        likeliest. Items that the document held before are not recommended, unless `repeats`. "coverage" is
        the share of last items that could be hit at all; the rest are misses.

        The model must not have been trained on these last items. Give it other documents, or train it with
        validation="last-items", which leaves them out.
        """
        from embeddings.models.predicting import score_last_items

        return score_last_items(self, documents, topn, repeats, device)

    @property
    def layer1_size(self) -> int:
        """The width of the output tables."""
        return self._state.architecture(Settings.of(self)).output_size

    @property
    def cum_table(self) -> np.ndarray:
        """The cumulative distribution of negative samples, out of 2^31 - 1. Editing it has no effect."""
        logs = self.ns_exponent * np.log(np.maximum(self._state.counts(), 1))
        totals = np.cumsum(np.exp(logs - logs.max()))
        return np.round(totals / totals[-1] * _SAMPLER_RANGE).astype(np.uint32)

    def _start(
        self,
        corpus: CorpusLike | None,
        arguments: Mapping[str, Any],
        keywords: Mapping[str, Any],
        **vectors: KeyedVectors | None,
    ) -> None:
        if arguments.get("null_word"):
            raise SettingError("null_word is not needed: dm_concat=1 keeps its own padding. Leave it out.")
        kind, given = self._STATE.kind, {**keywords, **arguments}
        choosable = (*FOR_RECOMMENDING, *BY_EFFORT)
        left = [name for name in choosable if name not in given or isinstance(given[name], Default)]
        automatic = dict.fromkeys([*arguments.get("automatic", ()), *filter(kind.takes, left)])
        super()._start(corpus, {**arguments, "automatic": list(automatic)}, keywords, **vectors)

    def _suit(self, source: CorpusLike, options: Options) -> None:
        """gensim's defaults suit text, and on a log they recommend worse than popularity does."""
        chosen = {name: value for name, value in FOR_RECOMMENDING.items() if name in self.automatic}
        if chosen and not self.train_count and (holds_out(options) or is_log(source)):
            listed = ", ".join(setting(name, value) for name, value in chosen.items())
            logger.info("Chose settings that suit recommending: %s.", listed)
            for name, value in chosen.items():
                setattr(self, name, check_setting(name, value))


def _checked_counts(counts: Mapping[Key, int]) -> np.ndarray:
    return np.array([whole_number(f"The count of {word!r}", n, 0) for word, n in counts.items()], np.int64)
