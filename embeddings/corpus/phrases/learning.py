"""Phrases and FrozenPhrases, with gensim's interface."""

import copy
import itertools
import logging
import numbers
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from embeddings._checks import positive_number, real_number, whole_number
from embeddings._public import public
from embeddings._types import CorpusLike, Key, PathLike
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.inputs import AnySource, Input, Readable, Stage, input_of, is_one_shot, scan
from embeddings.corpus.lexicon import IdBlock, Lexicon
from embeddings.corpus.phrases.counts import PhraseCounts, hash_strings
from embeddings.corpus.phrases.scores import (
    BUILT_IN,
    Scoring,
    checked_scoring,
    score_all,
    scoring_name,
    scoring_named,
)
from embeddings.corpus.phrases.stages import CountingStage, PhraseStage, join_known
from embeddings.corpus.scanner import Scanner, Source
from embeddings.corpus.sources.memory import checked_tokens
from embeddings.errors import FormatError, SettingError, StateError, WrongTypeError
from embeddings.io.key_packing import pack_keys, unpack_keys
from embeddings.io.model_file import open_kind, save_kind
from embeddings.io.stored_objects import pack_attributes, restore_attributes
from embeddings.kernels.text.phrases import Candidates
from embeddings.text.joining import (
    HoldsPhrases,
    PhraseTable,
    Split,
    flat_splits,
    join_phrases,
    splits_from,
    splits_of,
)

ENGLISH_CONNECTOR_WORDS = frozenset(
    ["a", "an", "and", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with", "without"]
)

_logger = logging.getLogger(__name__)
_SPELLED_AT_ONCE = 1 << 16
# Any other attribute is a program's own.
_SETTINGS = ("scoring", "min_count", "threshold", "delimiter", "connector_words")
_OF_COUNTING = ("max_vocab_size", "vocab", "min_reduce", "corpus_word_count", "_saw_delimiter")
_OF_PHRASES = (*_SETTINGS, *_OF_COUNTING, "progress_per")
_OF_FROZEN = (*_SETTINGS, "phrasegrams", "_refused")


class _Joiner(HoldsPhrases):
    """What Phrases and FrozenPhrases share."""

    connector_words: frozenset[str]
    delimiter: str
    min_count: int
    threshold: float

    def __getitem__(self, sentence: Any) -> Any:
        """For a list of tokens, that list with its phrases joined. For a corpus, a corpus that joins them.

        A `Corpus` stays one, so a model trained on it keeps its pipeline and these phrases.
        """
        if isinstance(sentence, Readable) and input_of(sentence).settings.is_raw:
            return sentence._with_phrases(self._as_stage())
        if isinstance(sentence, Readable | EncodedCorpus):
            return _JoinedCorpus(sentence, self)
        if isinstance(sentence, str | bytes):
            raise WrongTypeError("Phrases take a list of tokens, not a string: write phrases[text.split()].")
        items = iter(sentence)
        first = list(itertools.islice(items, 1))
        if not first or isinstance(first[0], str | numbers.Integral):
            return [token for token, _ in self.analyze_sentence(itertools.chain(first, items))]
        return _JoinedCorpus(itertools.chain(first, items) if items is sentence else sentence, self)

    def __getstate__(self) -> dict[str, Any]:
        """Plain data, so that a pickle names no private module."""
        state = dict(vars(self))
        if state["scoring"] in BUILT_IN.values():
            state["scoring"] = scoring_name(state["scoring"])
        if isinstance(state.get("vocab"), PhraseCounts):
            state["_vocab_tensors"] = state.pop("vocab")._to_tensors()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state["scoring"], str):
            vars(self)["scoring"] = BUILT_IN[state["scoring"]]
        if "_vocab_tensors" in state:
            vars(self)["vocab"] = PhraseCounts._from_tensors(vars(self).pop("_vocab_tensors"))

    def analyze_sentence(self, sentence: Iterable[Key]) -> Iterator[tuple[Key, float | None]]:
        """Each phrase with its score, and each other token with None."""
        return join_phrases(sentence, self.connector_words, self.score_candidate)

    def find_phrases(self, sentences: Iterable[Iterable[str]]) -> dict[str, float]:
        """The phrases that occur in these sentences, with their scores."""
        lists = (checked_tokens(getattr(item, "words", item), n) for n, item in enumerate(sentences))
        found = itertools.chain.from_iterable(map(self.analyze_sentence, lists))
        return {str(phrase): score for phrase, score in found if score is not None}

    def score_candidate(
        self, word_a: str, word_b: str, in_between: list[str]
    ) -> tuple[str | None, float | None]:
        """The phrase and its score, or (None, None) where it does not pass the threshold."""
        phrase = self.delimiter.join(map(str, (word_a, *in_between, word_b)))
        score = self._score(str(word_a), str(word_b), phrase)
        return (phrase, score) if score > self.threshold else (None, None)

    def _score(self, first: str, last: str, phrase: str) -> float:
        raise NotImplementedError

    def _join(self, pieces: Iterable[IdBlock], lexicon: Lexicon) -> Iterator[IdBlock]:
        raise NotImplementedError

    def _as_stage(self) -> Stage:
        return self._phrase_table()

    def _applied_to(self, corpus: object) -> "_JoinedCorpus":
        """Pickles of `phrases[corpus]` call this by name, and so name no private class."""
        return _JoinedCorpus(corpus, self)

    def _saved_settings(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("min_count", "threshold", "delimiter")}
        return settings | {"connector_words": sorted(self.connector_words)}


@public()
class Phrases(_Joiner):
    """Counts words and neighbouring pairs, and joins the pairs that score above `threshold`.

    `scoring` is "default", "npmi" or a function; see docs/phrases.md. `connector_words` may stand
    inside a phrase but not at its ends. Past `max_vocab_size` entries, the rarest are forgotten.
    `progress_per` has no effect.
    """

    def __init__(
        self,
        sentences: CorpusLike | None = None,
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

    def add_vocab(self, sentences: AnySource) -> None:
        """Add the counts of a corpus: token lists, a Corpus, a LineSentence."""
        pieces, lexicon = scan(sentences, tagged=False)
        stage, settled = CountingStage(lexicon, self.connector_words, self.delimiter), len(self.vocab)
        try:
            for piece in pieces:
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
        entries, *counts = self._candidates()
        scores = self._scores(*counts)
        passed = scores > self.threshold
        return dict(zip(self.vocab._spellings(entries[passed]), scores[passed].tolist(), strict=True))

    def freeze(self) -> "FrozenPhrases":
        """Only the phrases, without the counts: far smaller, and quicker on single sentences."""
        return FrozenPhrases(self)

    def save(self, fname: PathLike, *, ignore: Iterable[str] = ()) -> None:
        """Attributes of your own are saved too, unless `ignore` names them."""
        settings = self._saved_settings() | {"max_vocab_size": self.max_vocab_size}
        metadata = {
            "settings": settings,
            "scoring": scoring_name(self.scoring),
            "min_reduce": self.min_reduce,
            "saw_delimiter": self._saw_delimiter,
            "corpus_word_count": self.corpus_word_count,
        }
        tensors = self.vocab._to_tensors() | pack_attributes(self, _OF_PHRASES, ignore)
        save_kind(fname, "Phrases", metadata, tensors)

    @classmethod
    def load(cls, fname: PathLike, *, scoring: Scoring | None = None) -> "Phrases":
        """Only the name of your own scoring function is saved. Import its module first, or pass it."""
        _, metadata, tensors = open_kind(fname, ["Phrases"])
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
        restore_attributes(phrases, tensors)
        return phrases

    def __str__(self) -> str:
        return (
            f"Phrases<{len(self.vocab)} vocab, min_count={self.min_count}, threshold={self.threshold}, "
            f"max_vocab_size={self.max_vocab_size}>"
        )

    def _candidates(self) -> tuple[np.ndarray, ...]:
        if not self.delimiter:
            raise SettingError("Phrases can be exported or frozen only with a delimiter, such as '_'.")
        return self.vocab._split(self.min_count if self.scoring in BUILT_IN.values() else 1, self.delimiter)

    def _frozen(self) -> tuple[dict[str, float], frozenset[Split]]:
        """The phrases, and the splits by which they do not pass.

        Where words hold the delimiter, a count does not show where they met, so every split is scored.
        """
        if not self._saw_delimiter:
            return self.export_phrases(), frozenset()
        entries, phrases, refused = self._candidates()[0], dict[str, float](), set[Split]()
        for start in range(0, len(entries), _SPELLED_AT_ONCE):
            spellings = self.vocab._spellings(entries[start : start + _SPELLED_AT_ONCE])
            splits = [s for text in spellings for s in splits_of(text, self.delimiter, self.connector_words)]
            counts = [self.vocab._counts_of(hash_strings([s[part] for s in splits])) for part in range(3)]
            scores = self._scores(*counts)
            for row in np.flatnonzero(scores > self.threshold).tolist():
                phrase = splits[row][2]
                phrases[phrase] = max(float(scores[row]), phrases.get(phrase, -np.inf))
            failed = np.flatnonzero((scores <= self.threshold) & (counts[0] > 0) & (counts[1] > 0))
            refused.update(splits[row] for row in failed.tolist() if splits[row][2] in phrases)
        return phrases, frozenset(refused)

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

    def _join(self, pieces: Iterable[IdBlock], lexicon: Lexicon) -> Iterator[IdBlock]:
        stage = PhraseStage(lexicon, self.connector_words, self.delimiter)
        return stage.join(pieces, lambda *candidates: self._scores_of(*candidates) > self.threshold)

    def _scores_of(self, found: Candidates, ids: np.ndarray, word_hashes: np.ndarray) -> np.ndarray:
        hashes = word_hashes[ids[found.firsts]], word_hashes[ids[found.lasts]], found.hashes
        return self._scores(*map(self.vocab._counts_of, hashes))

    def _as_stage(self) -> Stage:
        """Exporting cannot tell where the words of new_york_times meet. Only a corpus shows that."""
        return self if self._saw_delimiter else self._phrase_table()

    def _phrases_in(self, corpus: EncodedCorpus) -> dict[str, float]:
        best = np.full(len(self.vocab), -np.inf)

        def record(found: Candidates, ids: np.ndarray, word_hashes: np.ndarray) -> np.ndarray:
            scores = self._scores_of(found, ids, word_hashes)
            passed = scores > self.threshold
            np.maximum.at(best, self.vocab._index.find(found.hashes[passed]), scores[passed])
            return passed

        pieces, lexicon = scan(corpus, tagged=False)
        for _ in PhraseStage(lexicon, self.connector_words, self.delimiter).join(pieces, record):
            lexicon.clear_if_full()
        entries = np.flatnonzero(best > self.threshold)
        return dict(zip(self.vocab._spellings(entries), best[entries].tolist(), strict=True))

    def _phrase_table(self) -> PhraseTable:
        if not self.corpus_word_count:
            raise StateError(
                "These Phrases have counted nothing. To learn them, pass Corpus(..., phrases=these)."
            )
        scores, refused = self._frozen()
        return PhraseTable(scores, self.connector_words, self.delimiter, refused=refused)

    def _table_learned_from(self, corpus: EncodedCorpus) -> PhraseTable:
        """The phrases of a corpus, by its counts unless there are some already. This object is unchanged."""
        learner = self
        if not learner.corpus_word_count:
            learner = copy.copy(self)  # with counts of its own
            learner.add_vocab(corpus)
        scores = learner._phrases_in(corpus) if learner._saw_delimiter else learner.export_phrases()
        _logger.info(f"Found {len(scores):,} phrases.")
        return PhraseTable(scores, self.connector_words, self.delimiter)

    def _stamp(self) -> Hashable:
        counted = self.corpus_word_count, len(self.vocab)
        return repr(self._saved_settings()), self.max_vocab_size, self.scoring, counted


@public()
class FrozenPhrases(_Joiner):
    """The phrases of a `Phrases`, in the dict `phrasegrams`, without the counts."""

    _refused: frozenset[Split] = frozenset()

    def __init__(self, phrases_model: Phrases) -> None:
        self.min_count, self.threshold = phrases_model.min_count, phrases_model.threshold
        self.delimiter, self.connector_words = phrases_model.delimiter, phrases_model.connector_words
        self.scoring: Scoring | None = phrases_model.scoring
        if isinstance(phrases_model, Phrases):
            self.phrasegrams, self._refused = phrases_model._frozen()
        else:  # gensim's
            self.phrasegrams = phrases_model.export_phrases()

    def score_candidate(
        self, word_a: str, word_b: str, in_between: list[str]
    ) -> tuple[str | None, float | None]:
        phrase, score = super().score_candidate(word_a, word_b, in_between)
        is_refused = phrase and (str(word_a), str(word_b), phrase) in self._refused
        return (None, None) if is_refused else (phrase, score)

    def save(self, fname: PathLike, *, ignore: Iterable[str] = ()) -> None:
        """Attributes of your own are saved too, unless `ignore` names them."""
        scoring = self.scoring and scoring_name(self.scoring)
        tensors = pack_keys("phrases", list(self.phrasegrams))
        tensors["scores"] = np.array(list(self.phrasegrams.values()), np.float64)
        settings = self._saved_settings()
        metadata = {"settings": settings, "scoring": scoring, "has_refused": bool(self._refused)}
        tensors |= pack_keys("refused", flat_splits(self._refused)) if self._refused else {}
        save_kind(fname, "FrozenPhrases", metadata, tensors | pack_attributes(self, _OF_FROZEN, ignore))

    @classmethod
    def load(cls, fname: PathLike) -> "FrozenPhrases":
        _, metadata, tensors = open_kind(fname, ["FrozenPhrases"])
        frozen, settings = cls.__new__(cls), metadata["settings"]
        frozen.min_count, frozen.threshold = settings["min_count"], settings["threshold"]
        frozen.delimiter = settings["delimiter"]
        frozen.connector_words = frozenset(settings["connector_words"])
        frozen.scoring = scoring_named(metadata["scoring"] or "")
        phrases = map(str, unpack_keys("phrases", tensors))
        frozen.phrasegrams = dict(zip(phrases, tensors["scores"].tolist(), strict=True))
        frozen._refused = splits_from(unpack_keys("refused", tensors) if metadata.get("has_refused") else ())
        restore_attributes(frozen, tensors)
        return frozen

    def __str__(self) -> str:
        settings = f"min_count={self.min_count}, threshold={self.threshold}"
        return f"FrozenPhrases<{len(self.phrasegrams)} phrases, {settings}>"

    def _score(self, first: str, last: str, phrase: str) -> float:
        return self.phrasegrams.get(phrase, -np.inf)

    def _join(self, pieces: Iterable[IdBlock], lexicon: Lexicon) -> Iterator[IdBlock]:
        return join_known(pieces, lexicon, self._phrase_table())

    def _phrase_table(self) -> PhraseTable:
        scores = {
            phrase: float(score) for phrase, score in self.phrasegrams.items() if score > self.threshold
        }
        return PhraseTable(scores, self.connector_words, self.delimiter, refused=self._refused)


def phrase_count(phrases: Phrases | FrozenPhrases) -> int:
    return len(phrases._phrase_table().scores)


class _JoinedCorpus(Readable, Source):
    """A corpus whose phrases are joined as it is read. It can be read as often as the one beneath."""

    def __init__(self, corpus: Any, phrases: _Joiner) -> None:
        self._corpus, self._phrases, self._is_one_shot = corpus, phrases, is_one_shot(corpus)

    def __reduce__(self) -> tuple[object, ...]:
        return self._phrases._applied_to, (self._corpus,)

    def __len__(self) -> int:
        return len(self._corpus)

    def __bool__(self) -> bool:
        return bool(self._corpus)

    def __getitem__(self, index: int | slice) -> Sequence[Any]:
        return self._phrases[self._corpus[index]]

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        return self._phrases._join(input_of(self._corpus).source.pieces(scanner), scanner.lexicon)

    def _as_input(self) -> Input:
        return Input(self)
