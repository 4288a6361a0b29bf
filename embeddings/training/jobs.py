"""The work of a run as a finite list, in which a job's rate and seed follow from its place."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

PIECE_WORDS = 128  # shuffling at about the size of a paragraph gives better vectors than long runs do
_ONE_JOB_WORDS = 1024  # so few are learned in less time than it takes to share them out
_MOST_PIECES = 1 << 20
_UNSHUFFLED_WORDS = 16_384  # fixed, so that where a sentence is cut depends on that sentence alone
_LEAST_JOBS = 64  # an epoch, where there are pieces enough: all workers help
# word2vec and gensim lower the rate only after so many words, and every recipe for small data was tuned on
# that: one epoch of fewer words runs at the full rate, and so learns twice what a smooth fall would let it.
_WORDS_AT_A_RATE = 10_000


class Job(NamedTuple):
    pieces: np.ndarray  # rows of the table of pieces
    rate: float
    seed: int


@dataclass(frozen=True)
class Counters:
    """What learners counted as they went."""

    words: int = 0
    trained_words: int = 0  # those in the vocabulary that subsampling kept
    documents: int = 0
    left_out: int = 0  # documents that label_sample passed over
    examples: int = 0
    loss: float = 0.0
    squared_scores: float = 0.0

    def __add__(self, other: Self) -> "Counters":
        total = {name: value + getattr(other, name) for name, value in vars(self).items()}
        # Whole multiples add up exactly, so the loss does not depend on where a run rested or was resumed.
        total["loss"] = self.loss + (other.loss - other.loss % 2**-20)
        return Counters(**total)

    @property
    def mean_loss(self) -> float | None:
        return self.loss / self.examples if self.examples else None


class JobList:
    """A corpus cut into pieces, which each epoch shuffles and deals into jobs of about `job_words`.

    `pieces` has each one's first token, sentence and document, and a last row for the end.
    With `spares_documents`, a corpus of up to `job_words` keeps a document whole if it fits in a job.
    """

    least_pieces = 1  # in a job, however an engine would rather deal them
    _is_even = False  # whether the jobs differ by a piece at most, rather than only the last being short

    def __init__(
        self,
        sentence_starts: np.ndarray,
        document_starts: np.ndarray,
        job_words: int,
        shuffled: bool = True,
        whole_documents: bool = False,
        spares_documents: bool = False,
    ) -> None:
        self.words, self.documents = int(sentence_starts[-1]), len(document_starts) - 1
        piece_words = max(min(PIECE_WORDS, self.words // 1024), 8, self.words // _MOST_PIECES)
        piece_words = min(piece_words, job_words) if shuffled else _UNSHUFFLED_WORDS
        spared = self.words // _LEAST_JOBS if spares_documents and self.words <= job_words else 0
        self.longest_piece = min(2 * piece_words + spared, self.words)  # unless all documents are kept whole
        if whole_documents:
            self.pieces = _cut_between_documents(sentence_starts, document_starts, piece_words)
        else:
            self.pieces = _cut_anywhere(sentence_starts, document_starts, piece_words, spared)
        count = len(self.pieces) - 1
        self.pieces_per_job = max(1, min(count // _LEAST_JOBS, job_words * count // max(1, self.words)))
        if shuffled and self.words <= min(_ONE_JOB_WORDS, job_words):
            self.pieces_per_job = max(1, count)
        self.jobs = math.ceil(count / self.pieces_per_job)

    @property
    def most_workers(self) -> int:
        return self.jobs

    def deal_for_rounds(self, rounds: int, least_jobs: int) -> None:
        """Each gets as many jobs, `least_jobs` or more. Which pieces it holds depends on `rounds` alone."""
        count = len(self.pieces) - 1
        wanted = max(math.ceil(self.jobs / rounds), min(least_jobs, count // rounds))
        self.jobs, self._is_even = rounds * wanted, True
        self.pieces_per_job = math.ceil(count / self.jobs)

    def epoch(self, seed: int, rate_at: Callable[[float], float]) -> Callable[[int], Job]:
        """The jobs of an epoch, by number. `rate_at` takes the share of the epoch that has passed."""
        # The rates are worked out here, so that a user's schedule never runs on a worker.
        shares, stair = (np.arange(self.jobs) + 0.5) / self.jobs, _WORDS_AT_A_RATE / max(1, self.words)
        rates = [max(rate_at(share), rate_at(share - share % stair)) for share in shares.tolist()]
        order = np.random.default_rng(seed).permutation(len(self.pieces) - 1)
        return lambda number: Job(order[self._hand(number)], rates[number], seed)

    def digest(self, job: Callable[[int], Job]) -> str:
        """Of an epoch's cuts and order, which another release, or NumPy's, may change."""
        first_and_last = np.concatenate([job(0).pieces, job(self.jobs - 1).pieces]).tobytes()
        return f"{zlib.crc32(first_and_last, zlib.crc32(self.pieces.tobytes())):08x}"

    def _hand(self, job: int) -> slice:
        """Of the shuffled pieces."""
        if self._is_even:
            return slice(*((len(self.pieces) - 1) * each // self.jobs for each in (job, job + 1)))
        return slice(job * self.pieces_per_job, (job + 1) * self.pieces_per_job)


def derive_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1, np.uint64)[0])


def _cut_between_documents(
    sentence_starts: np.ndarray, document_starts: np.ndarray, piece_words: int
) -> np.ndarray:
    openings = sentence_starts[document_starts]
    firsts = np.searchsorted(openings, np.arange(0, openings[-1], piece_words))
    documents = np.unique([0, *firsts, len(openings) - 1])
    return np.stack([openings[documents], document_starts[documents], documents], axis=1)


def _cut_anywhere(
    sentence_starts: np.ndarray, document_starts: np.ndarray, piece_words: int, spared: int
) -> np.ndarray:
    """A piece begins with a sentence, or a multiple of `piece_words` into one.

    A cut in a document of up to `spared` words moves to its beginning.
    """
    words = int(sentence_starts[-1])
    multiples = np.arange(0, words, piece_words)
    following = np.searchsorted(sentence_starts, multiples, "right")
    next_cut = multiples + (sentence_starts[following - 1] - multiples) % piece_words
    starts = np.minimum(next_cut, sentence_starts[following])
    if spared:
        openings = sentence_starts[document_starts]
        holders = np.searchsorted(openings[:-1], starts, "right") - 1
        starts = np.where(np.diff(openings)[holders] <= spared, openings[holders], starts)
    is_new = np.diff(starts, prepend=0) > 0
    tokens = np.concatenate([[0], starts[is_new & (starts < words)], [words]])
    sentences = _first_at_or_around(sentence_starts, tokens)
    return np.stack([tokens, sentences, _first_at_or_around(document_starts, sentences)], axis=1)


def _first_at_or_around(starts: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The first item that starts at each position, empty ones included, or else the one that holds it."""
    found = np.searchsorted(starts, positions)
    return found - (starts[found] > positions)
