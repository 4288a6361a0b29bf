"""gensim's finer control of the vocabulary: counting and cutting as separate calls, and borrowing one."""

from typing import Any

import numpy as np

from embeddings._checks import whole_number
from embeddings.corpus.vocabulary import select_vocabulary
from embeddings.errors import StateError, WrongTypeError
from embeddings.models.settings import check_setting
from embeddings.models.sources import choose_source
from embeddings.models.vocabulary import TrimRule, VocabularyOwner
from embeddings.training.recipe import EACH, Recipe

_SAMPLER_RANGE = 2**31 - 1


class VocabularyStages(VocabularyOwner):
    def scan_vocab(
        self,
        corpus_iterable: Any = None,
        corpus_file: Any = None,
        progress_per: int = 10000,
        *,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
    ) -> tuple[int, int]:
        """Count a corpus into `raw_vocab`, and return its numbers of words and documents.

        `progress_per` and `workers` have no effect.
        """
        source = choose_source(corpus_iterable, corpus_file, self._TAGGED)
        with self._exclusively():
            corpus = self._scanned = self._count(source, self.pipeline, trim_rule)
            self.raw_vocab = dict(zip(corpus.keys, corpus.counts.tolist(), strict=True))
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
        least = check_setting("min_count", self.min_count if min_count is None else min_count)
        sample = check_setting("sample", self.sample if sample is None else sample)
        keys = list(self.raw_vocab)
        counts = np.array([whole_number(f"The count of {k!r}", n, 0) for k, n in self.raw_vocab.items()])
        limits: dict[str, Any] = {"max_final_vocab": self.max_final_vocab, "keep": self._options.keep_words}
        kept = select_vocabulary(
            keys, counts, min_count=least, trim_rule=trim_rule, sort=False, allow_empty=True, **limits
        ).counts
        chances = Recipe(1, EACH, 1, False, 1, 1, sample, kept).keep_chances / (2**32 - 1)
        if not dry_run:
            with self._exclusively():
                self.min_count, self.sample, corpus = least, sample, self._scanned
                total = int(counts.sum())
                self._grow(keys, counts, total, corpus, update, trim_rule, self._before_building(update))
                if corpus is not None:
                    self.pipeline = self.pipeline or corpus.pipeline
                    self.corpus_count, self.corpus_total_words = corpus.document_count, corpus.word_count
                if not keep_raw_vocab:
                    self.raw_vocab, self._scanned = {}, None
        return {
            "drop_unique": len(keys) - len(kept),
            "retain_total": int(kept.sum()),
            "downsample_unique": int((chances < 1).sum()),
            "downsample_total": int(chances @ kept),
            "num_retained_words": len(kept),
        }

    def prepare_weights(self, update: bool = False) -> None:
        """Has no effect: prepare_vocab has made the tables."""
        self._counts()

    def reset_from(self, other_model: Any) -> None:
        """Take a copy of another model's words, tags and pipeline, and start from untrained vectors."""
        if not isinstance(other_model, VocabularyOwner) or (self._TAGGED and not other_model._TAGGED):
            raise WrongTypeError(
                f"reset_from takes a {type(self).__name__}, not a {type(other_model).__name__}."
            )
        words, counts = list(other_model.wv.index_to_key), other_model._counts()
        tags = other_model._tags_after(None, True) if self._TAGGED else None
        with self._exclusively():
            pretrained = self._before_building(False)
            self._require_room(len(words), tags)
            self._forget_learning()
            self._allocate(words, counts, tags, False, pretrained)
            for name in ("pipeline", "corpus_count", "corpus_total_words", "effective_min_count"):
                setattr(self, name, getattr(other_model, name))
            self.vocabulary_report = dict(other_model.vocabulary_report)

    @property
    def cum_table(self) -> np.ndarray:
        """The cumulative distribution of negative samples, out of 2^31 - 1. Editing it has no effect."""
        logs = self.ns_exponent * np.log(np.maximum(self._counts(), 1))
        totals = np.cumsum(np.exp(logs - logs.max()))
        return np.round(totals / totals[-1] * _SAMPLER_RANGE).astype(np.uint32)
