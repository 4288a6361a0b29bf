"""Phrases: words that occur together often enough to become one token, such as new_york."""

import copy
import itertools
import logging
import numbers
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from embeddings._checks import positive_number, real_number, whole_number
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoding import is_one_shot, learn_phrases
from embeddings.corpus.lexicon import Lexicon, Piece
from embeddings.corpus.phrase_counts import PhraseCounts, hash_strings
from embeddings.corpus.phrase_scores import (
    BUILT_IN,
    Scoring,
    checked_scoring,
    score_all,
    scoring_name,
    scoring_named,
)
from embeddings.corpus.phrase_stages import CountingStage, PhraseStage, join_known
from embeddings.corpus.planning import plan_reading
from embeddings.corpus.reading import Readable, Reading, checked_tokens, is_readable
from embeddings.errors import FormatError, SettingError, StateError, WrongTypeError
from embeddings.kernels.text.phrases import Candidates
from embeddings.storage.atomic import PathLike
from embeddings.storage.keys import pack_keys, unpack_keys
from embeddings.storage.tensorfile import read_tensors, write_tensors
from embeddings.text.joining import PhraseTable, join_phrases

ENGLISH_CONNECTOR_WORDS = frozenset(
    ["a", "an", "and", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with", "without"]
)

_logger = logging.getLogger(__name__)


class _Joiner:
    """What Phrases and FrozenPhrases share."""

    connector_words: frozenset[str]
    delimiter: str
    min_count: int
    threshold: float

    def __getitem__(self, sentence: Any) -> Any:
        """For a list of tokens, that list with its phrases joined. For a corpus, a corpus that joins them.

        A `Corpus` stays one, so a model trained on it keeps its pipeline and these phrases.
        """
        if is_readable(sentence) and sentence._recipe.is_raw:
            joined = copy.copy(sentence)
            joined._recipe = joined._recipe._replace(phrases=(*joined._recipe.phrases, self._as_stage()))
            return joined
        if isinstance(sentence, Readable | EncodedCorpus):
            return _JoinedCorpus(sentence, self)
        if isinstance(sentence, str | bytes):
            raise WrongTypeError("Phrases take a list of tokens, not a string: write phrases[text.split()].")
        items = iter(sentence)
        first = list(itertools.islice(items, 1))
        if not first or isinstance(first[0], str | numbers.Integral):
            return [token for token, _ in self.analyze_sentence(itertools.chain(first, items))]
        return _JoinedCorpus(itertools.chain(first, items) if items is sentence else sentence, self)

    def analyze_sentence(self, sentence: Iterable[str]) -> Iterator[tuple[str, float | None]]:
        """Each phrase with its score, and each other token with None."""
        return join_phrases(sentence, self.connector_words, self.score_candidate)

    def find_phrases(self, sentences: Iterable[Iterable[str]]) -> dict[str, float]:
        """The phrases that occur in these sentences, with their scores."""
        lists = (checked_tokens(getattr(item, "words", item), n) for n, item in enumerate(sentences))
        found = itertools.chain.from_iterable(map(self.analyze_sentence, lists))
        return {phrase: score for phrase, score in found if score is not None}

    def score_candidate(
        self, word_a: str, word_b: str, in_between: list[str]
    ) -> tuple[str | None, float | None]:
        """The phrase and its score, or (None, None) where it does not pass the threshold."""
        phrase = self.delimiter.join(map(str, (word_a, *in_between, word_b)))
        score = self._score(str(word_a), str(word_b), phrase)
        return (phrase, score) if score > self.threshold else (None, None)

    def _score(self, first: str, last: str, phrase: str) -> float:
        raise NotImplementedError

    def _join(self, pieces: Iterable[Piece], lexicon: Lexicon) -> Iterator[Piece]:
        raise NotImplementedError

    def _phrase_table(self) -> PhraseTable:
        raise NotImplementedError

    def _as_stage(self) -> Any:
        return self._phrase_table()

    def _saved_settings(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("min_count", "threshold", "delimiter")}
        return settings | {"connector_words": sorted(self.connector_words)}


class Phrases(_Joiner):
    """Counts words and neighbouring pairs, and joins the pairs that score above `threshold`.

    `scoring` is "default", "npmi" or a function; see docs/pipeline.md. `connector_words` may stand
    inside a phrase but not at its ends. Past `max_vocab_size` entries, the rarest are forgotten.
    `progress_per` has no effect.
    """

    def __init__(
        self,
        sentences: Any = None,
        min_count: int = 5,
        threshold: float = 10.0,
        max_vocab_size: int = 40000000,
        delimiter: str = "_",
        progress_per: int = 10000,
        scoring: str | Scoring = "default",
        connector_words: Iterable[str] = frozenset(),
    ) -> None:
        self.scoring = checked_scoring(scoring)
        self.min_count = whole_number("min_count", min_count, 1)
        if self.scoring is BUILT_IN["default"]:
            self.threshold = positive_number("threshold", threshold)
        elif self.scoring is BUILT_IN["npmi"]:
            self.threshold = real_number("threshold, with npmi scoring,", threshold, -1, 1)
        else:
            self.threshold = real_number("threshold", threshold, -np.inf)
        self.max_vocab_size = whole_number("max_vocab_size", max_vocab_size, 1)
        if not isinstance(delimiter, str):
            raise WrongTypeError(f"delimiter must be a string, such as '_', not {delimiter!r}.")
        self.connector_words = frozenset(connector_words)
        if isinstance(connector_words, str) or not all(isinstance(w, str) for w in self.connector_words):
            raise WrongTypeError("connector_words must be a collection of strings, such as {'of', 'the'}.")
        self.delimiter, self.progress_per = delimiter, progress_per
        self.vocab, self.min_reduce, self.corpus_word_count = PhraseCounts(), 1, 0
        self._saw_delimiter = False
        if sentences is not None:
            self.add_vocab(sentences)

    def add_vocab(self, sentences: Any) -> None:
        """Add the counts of a corpus: token lists, a Corpus, a LineSentence."""
        plan = learn_phrases(plan_reading(sentences, False, None))
        lexicon = plan.reading.lexicon
        stage, settled = CountingStage(lexicon, self.connector_words, self.delimiter), len(self.vocab)
        try:
            for piece in plan.pieces():
                stage.count(piece, self.vocab)
                self.corpus_word_count += len(piece.ids)
                # A bound rather than the size so far, which would make pruning depend on the threads' timing.
                if lexicon.is_full or settled + stage.unsettled + len(lexicon.keys) > self.max_vocab_size:
                    stage.settle(self.vocab)
                    self._prune()
                    lexicon.clear_if_full()
                    settled = len(self.vocab)
        finally:  # so that the counts agree with each other, even if the corpus fails midway
            stage.close()
            stage.settle(self.vocab)
            self._saw_delimiter |= stage.saw_delimiter
        _logger.info(f"Counted {len(self.vocab):,} words and pairs in {self.corpus_word_count:,} tokens.")

    def export_phrases(self) -> dict[str, float]:
        """Every phrase that passes the threshold, with its score.

        As in gensim, a candidate is split at the delimiter, and scored by its first and last parts.
        """
        if not self.delimiter:
            raise SettingError("Phrases can be exported or frozen only with a delimiter, such as '_'.")
        least = self.min_count if self.scoring in BUILT_IN.values() else 1
        entries, *counts = self.vocab._split(least, self.delimiter)
        scores = self._scores(*counts)
        passed = scores > self.threshold
        return dict(zip(self.vocab._spellings(entries[passed]), scores[passed].tolist(), strict=True))

    def freeze(self) -> "FrozenPhrases":
        """Only the phrases, without the counts: far smaller, and quicker on single sentences."""
        return FrozenPhrases(self)

    def save(self, fname: PathLike) -> None:
        settings = self._saved_settings() | {"max_vocab_size": self.max_vocab_size}
        metadata = {
            "settings": settings,
            "scoring": scoring_name(self.scoring),
            "min_reduce": self.min_reduce,
            "saw_delimiter": self._saw_delimiter,
            "corpus_word_count": self.corpus_word_count,
        }
        write_tensors(fname, "Phrases", metadata, self.vocab._to_tensors())

    @classmethod
    def load(cls, fname: PathLike, *, scoring: Scoring | None = None) -> "Phrases":
        """Only the name of your own scoring function is saved. Import its module first, or pass it."""
        _, metadata, tensors = read_tensors(fname, ["Phrases"])
        if (scoring := scoring or scoring_named(metadata["scoring"])) is None:
            raise StateError(
                f"{fname} was scored by {metadata['scoring']}, and functions are not saved. "
                "Give it again: Phrases.load(path, scoring=function)."
            )
        text, offsets, counts = tensors["text"], tensors["offsets"], tensors["counts"]
        is_ordered = len(offsets) == len(counts) + 1 and (np.diff(offsets, prepend=0) >= 0).all()
        if not is_ordered or offsets[-1] != len(text):
            raise FormatError(f"{fname} is damaged: its counts and words do not agree. Save it again.")
        phrases = cls(scoring=scoring, **metadata["settings"])
        phrases.vocab = PhraseCounts._from_tensors(tensors)
        phrases.min_reduce, phrases.corpus_word_count = metadata["min_reduce"], metadata["corpus_word_count"]
        phrases._saw_delimiter = metadata["saw_delimiter"]
        return phrases

    def __str__(self) -> str:
        return (
            f"Phrases<{len(self.vocab)} vocab, min_count={self.min_count}, threshold={self.threshold}, "
            f"max_vocab_size={self.max_vocab_size}>"
        )

    def _prune(self) -> None:
        if len(self.vocab) > self.max_vocab_size:
            # Cutting well below the limit keeps the next piece from forcing another cut.
            self.vocab, least = self.vocab._pruned(self.max_vocab_size * 3 // 4)
            self.min_reduce = max(self.min_reduce, least)
            _logger.info("max_vocab_size made Phrases forget all that was seen under %d times.", least)

    def _scores(self, first: np.ndarray, last: np.ndarray, both: np.ndarray) -> np.ndarray:
        return score_all(
            self.scoring, first, last, both, len(self.vocab), self.min_count, self.corpus_word_count
        )

    def _score(self, first: str, last: str, phrase: str) -> float:
        counts = self.vocab._counts_of(hash_strings([first, last, phrase]))
        if self.scoring in BUILT_IN.values() and counts[2] < self.min_count:
            return -np.inf
        return float(self._scores(*counts[:, None])[0])

    def _join(self, pieces: Iterable[Piece], lexicon: Lexicon) -> Iterator[Piece]:
        stage = PhraseStage(lexicon, self.connector_words, self.delimiter)
        return stage.join(pieces, lambda *candidates: self._scores_of(*candidates) > self.threshold)

    def _scores_of(self, found: Candidates, ids: np.ndarray, word_hashes: np.ndarray) -> np.ndarray:
        hashes = word_hashes[ids[found.firsts]], word_hashes[ids[found.lasts]], found.hashes
        return self._scores(*map(self.vocab._counts_of, hashes))

    def _as_stage(self) -> Any:
        """Exporting cannot tell where the words of new_york_times meet. Only a corpus shows that."""
        return self if self._saw_delimiter else self._phrase_table()

    def _phrases_in(self, corpus: EncodedCorpus) -> dict[str, float]:
        best, reading = np.full(len(self.vocab), -np.inf), Reading(None, False)

        def record(found: Candidates, ids: np.ndarray, word_hashes: np.ndarray) -> np.ndarray:
            scores = self._scores_of(found, ids, word_hashes)
            passed = scores > self.threshold
            np.maximum.at(best, self.vocab._index.find(found.hashes[passed]), scores[passed])
            return passed

        stage = PhraseStage(reading.lexicon, self.connector_words, self.delimiter)
        for _ in stage.join(reading.read(corpus), record):
            reading.lexicon.clear_if_full()
        entries = np.flatnonzero(best > self.threshold)
        return dict(zip(self.vocab._spellings(entries), best[entries].tolist(), strict=True))

    def _phrase_table(self) -> PhraseTable:
        if not self.corpus_word_count:
            raise StateError(
                "These Phrases have counted nothing. To learn them, pass Corpus(..., phrases=these)."
            )
        return PhraseTable(self.export_phrases(), self.connector_words, self.delimiter)

    def _table_learned_from(self, corpus: EncodedCorpus) -> PhraseTable:
        """The phrases of a corpus, by its counts unless there are some already. This object is unchanged."""
        learner = copy.copy(self)
        if not learner.corpus_word_count:
            learner.vocab = PhraseCounts()
            learner.add_vocab(corpus)
        scores = learner._phrases_in(corpus) if learner._saw_delimiter else learner.export_phrases()
        _logger.info(f"Found {len(scores):,} phrases.")
        return PhraseTable(scores, self.connector_words, self.delimiter)

    def _settings(self) -> Hashable:
        return (
            repr(self._saved_settings()),
            self.max_vocab_size,
            self.scoring,
            self.corpus_word_count,
            len(self.vocab),
        )


class FrozenPhrases(_Joiner):
    """The phrases of a `Phrases`, in the dict `phrasegrams`, without the counts."""

    def __init__(self, phrases_model: Phrases) -> None:
        self.min_count, self.threshold = phrases_model.min_count, phrases_model.threshold
        self.delimiter, self.connector_words = phrases_model.delimiter, phrases_model.connector_words
        self.scoring: Scoring | None = phrases_model.scoring
        self.phrasegrams = phrases_model.export_phrases()

    def save(self, fname: PathLike) -> None:
        metadata = {
            "settings": self._saved_settings(),
            "scoring": self.scoring and scoring_name(self.scoring),
        }
        scores = np.array(list(self.phrasegrams.values()), np.float64)
        write_tensors(
            fname,
            "FrozenPhrases",
            metadata,
            pack_keys("phrases", list(self.phrasegrams)) | {"scores": scores},
        )

    @classmethod
    def load(cls, fname: PathLike) -> "FrozenPhrases":
        _, metadata, tensors = read_tensors(fname, ["FrozenPhrases"])
        frozen, settings = cls.__new__(cls), metadata["settings"]
        frozen.min_count, frozen.threshold = settings["min_count"], settings["threshold"]
        frozen.delimiter, frozen.connector_words = (
            settings["delimiter"],
            frozenset(settings["connector_words"]),
        )
        frozen.scoring = scoring_named(metadata["scoring"] or "")
        phrases = map(str, unpack_keys("phrases", tensors))
        frozen.phrasegrams = dict(zip(phrases, tensors["scores"].tolist(), strict=True))
        return frozen

    def __str__(self) -> str:
        settings = f"min_count={self.min_count}, threshold={self.threshold}"
        return f"FrozenPhrases<{len(self.phrasegrams)} phrases, {settings}>"

    def _score(self, first: str, last: str, phrase: str) -> float:
        return self.phrasegrams.get(phrase, -np.inf)

    def _join(self, pieces: Iterable[Piece], lexicon: Lexicon) -> Iterator[Piece]:
        return join_known(pieces, lexicon, self._phrase_table())

    def _phrase_table(self) -> PhraseTable:
        scores = {
            phrase: float(score) for phrase, score in self.phrasegrams.items() if score > self.threshold
        }
        return PhraseTable(scores, self.connector_words, self.delimiter)


class _JoinedCorpus(Readable):
    """A corpus whose phrases are joined as it is read. It can be read as often as the one beneath."""

    def __init__(self, corpus: Any, phrases: _Joiner) -> None:
        self._corpus, self._phrases, self._is_one_shot = corpus, phrases, is_one_shot(corpus)

    def __len__(self) -> int:
        return len(self._corpus)

    def __bool__(self) -> bool:
        return bool(self._corpus)

    def __getitem__(self, index: int | slice) -> Sequence[Any]:
        return self._phrases[self._corpus[index]]

    def _read(self, reading: Reading) -> Iterator[Piece]:
        return self._phrases._join(reading.read(self._corpus), reading.lexicon)
