"""Where a text encoder's rows begin, and how far each may step.

Random rows, as long as their words are rare, make a text's vector a random projection of its TF-IDF, in which
a rare word goes on matching itself. Each row is then turned halfway to the passages that hold it. So a word
that occurs once or twice, and that training hardly reaches, already points to its texts.
"""

from collections.abc import Iterator

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.kernels.learn.contrast import SCALE
from embeddings.kernels.score.bags import Bags
from embeddings.scoring.neighbours.cosines import lengths, unit
from embeddings.training.passages.learner import NGRAM_ROWS, NGRAM_STEPS, OWN_ROWS, OWN_STEPS
from embeddings.training.passages.plan import passage_starts
from embeddings.training.tables import Tables, zeros

_NGRAM_WEIGHT = 0.55  # beside a word that is as rare
# A row that every passage holds steps this much less, and one more. Such rows all step the same way at
# once, and at the full rate they swing every text to and fro.
_DAMPING = 6
_PASSAGES_AT_ONCE = 4096


class CorpusBags:
    """The passages of a corpus, as bags of a model's words. `rows` has the row of each key, or -1."""

    def __init__(self, corpus: EncodedCorpus, rows: np.ndarray, word_count: int) -> None:
        corpus.check()
        self._ids, self._starts, self._word_count = corpus.ids, passage_starts(corpus), word_count
        self._rows = np.append(rows, -1).astype(np.int32)
        self.count, self.tokens = len(self._starts) - 1, corpus.word_count

    def __iter__(self) -> Iterator[Bags]:
        for first in range(0, self.count, _PASSAGES_AT_ONCE):
            starts = self._starts[first : first + _PASSAGES_AT_ONCE + 1]
            ids = self._rows.take(self._ids[starts[0] : starts[-1]])
            yield Bags.counted(ids, starts[1:] - starts[0], self._word_count).dampened()


def composed(own_rows: np.ndarray, ngram_rows: np.ndarray, spellings: Bags) -> np.ndarray:
    """The vectors of words that have these rows of their own, and these bags of n-grams."""
    vectors = spellings.sums(ngram_rows)
    vectors += own_rows
    return vectors


def start_rows(
    tables: Tables, first: int, spellings: Bags, counts: np.ndarray, documents: int, corpus: CorpusBags | None
) -> None:
    """Start the words from `first` on, whose rows are random. With the first words, the n-grams start too.

    Without a corpus only their lengths are set, from the `counts` in so many `documents`.
    """
    own, ngrams = tables[OWN_ROWS.name], tables[NGRAM_ROWS.name]
    if corpus is None:
        passages = max(1, documents)
        holders = _if_scattered(counts, passages)
    else:
        passages = corpus.count * max(1, counts.sum() / corpus.tokens)  # an update adds to earlier ones
        holders = np.zeros(len(own))
        for bags in corpus:
            holders += np.bincount(bags.words, minlength=len(own))
    parts = [(own[first:], tables[OWN_STEPS.name][first:], holders[first:], 1.0)]
    if not first:
        uses = np.bincount(spellings.words, holders[spellings.owners()], len(ngrams))
        parts.append((ngrams, tables[NGRAM_STEPS.name], _if_scattered(uses, passages), _NGRAM_WEIGHT))

    wanted = []
    for rows, steps, held_by, weight in parts:
        held_by = np.minimum(held_by, passages)
        wanted.append(weight * np.sqrt(np.log1p((passages - held_by + 0.5) / (held_by + 0.5))))
        steps[:, SCALE] = wanted[-1] / (1 + _DAMPING * held_by / passages)
        _aim(rows, wanted[-1])
    if corpus is None:
        return

    vectors, around = composed(own, ngrams, spellings), zeros(*own.shape)
    for bags in corpus:
        bags.spread(unit(bags.sums(vectors)), around)
    _aim(own[first:], wanted[0], around[first:])
    if not first:
        spellings.spread(around, around_ngrams := zeros(*ngrams.shape))
        _aim(ngrams, wanted[1], around_ngrams)


def _if_scattered(uses: np.ndarray, passages: float) -> np.ndarray:
    """How many passages would hold something that is used so often, at random places."""
    return -passages * np.expm1(-uses / passages)


def _aim(rows: np.ndarray, wanted: np.ndarray, toward: np.ndarray | None = None) -> None:
    """Give the rows these lengths, and turn them halfway `toward` others, which are used up."""
    if toward is not None:  # the rows have those lengths already
        _aim(toward, wanted)
        rows += toward
    now = lengths(rows)
    rows *= np.divide(wanted, now, out=np.zeros_like(now), where=now > 0)[:, None]
