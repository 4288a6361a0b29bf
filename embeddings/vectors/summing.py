"""A text's vector as a text encoder is trained to make it: the sum of its words', at length 1."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from embeddings._types import Key
from embeddings.corpus.encoder import ReadPlan
from embeddings.corpus.lexicon import IdBlock, PerKey, Tags, whole_documents
from embeddings.corpus.scanner import Scanner
from embeddings.kernels.score.bags import sum_texts
from embeddings.scoring.threads import begin
from embeddings.training.tables import suits_kernels
from embeddings.vectors.storage import Storage
from embeddings.vectors.word_shapes import STAND_INS, WordShapes

_MOST_WORDS_KEPT = 300_000  # between calls; they take about 70 MB
_TOKENS_FOR_A_THREAD = 1 << 14
_Summed = tuple[list[Tags] | None, np.ndarray]


class _WordsRead:
    """The words of earlier calls, and their rows. Meeting a word for the first time is most of the work."""

    def __init__(self, scanner: Scanner, count: int, by_spelling: bool) -> None:
        self.scanner, self._count, self._by_spelling = scanner, count, by_spelling
        self.storage: Storage | None = None  # only during a call, since the vectors hold this
        self.stand_ins = PerKey(scanner.lexicon, STAND_INS, self._look_up)

    def suits(self, scanner: Scanner, count: int, by_spelling: bool) -> bool:
        return (self.scanner.rules, self._count, self._by_spelling) == (scanner.rules, count, by_spelling)

    def _look_up(self, keys: list[Key]) -> np.ndarray:
        """A known word stands in for itself."""
        assert self.storage is not None
        found, rows = np.zeros(len(keys), STAND_INS), self.storage.rows_of(keys)
        found["rows"][:, 0], found["shares"][:, 0] = np.maximum(rows, 0), rows >= 0
        if self._by_spelling and len(unseen := np.flatnonzero(rows < 0)):
            shapes = self.storage.fact_of_keys(WordShapes)
            found[unseen] = shapes.stand_ins([keys[place] for place in unseen.tolist()], self._count)
        return found


def summed(
    plan: ReadPlan, storage: Storage, by_spelling: bool, vectors_at: Callable[[np.ndarray], np.ndarray]
) -> Iterator[_Summed]:
    """`vectors_at` gives rows as float32, or refuses them. A large batch is summed as the next is read."""
    table = storage.table()
    whole = table.view() if isinstance(table, np.ndarray) and suits_kernels(table, writing=False) else None
    is_plain_text = plan.scanner.is_query and not plan.tables and not plan.source.facts()
    kept = storage.fact_of_keys(_none_read_yet) if is_plain_text else {}
    words = kept.pop("last", None)  # so that no other thread has them
    if words is not None and words.suits(plan.scanner, len(table), by_spelling):
        plan.scanner.go_on_from(words.scanner)
    else:
        words = _WordsRead(plan.scanner, len(table), by_spelling)
    words.storage = storage

    pending = None
    for piece in whole_documents(plan.pieces(), plan.scanner.lexicon):
        work = partial(_sums, piece, words.stand_ins.current(), whole, vectors_at)
        earlier, pending = pending, begin(work) if len(piece.ids) >= _TOKENS_FOR_A_THREAD else None
        yield from (each() for each in (earlier, None if pending else work) if each)
    if pending:
        yield pending()

    words.scanner, words.storage = plan.scanner, None
    if len(plan.scanner.lexicon.keys) <= _MOST_WORDS_KEPT:
        kept["last"] = words


def _none_read_yet(_: list[Key]) -> dict[str, _WordsRead]:
    return {}


def _sums(
    piece: IdBlock,
    stand_ins: np.ndarray,
    table: np.ndarray | None,
    vectors_at: Callable[[np.ndarray], np.ndarray],
) -> _Summed:
    """Without a `table` that kernels can read, the rows in use are gathered."""
    ids, is_whole = piece.ids, table is not None
    if table is None:
        used, ids = np.unique(ids, return_inverse=True)
        stand_ins = stand_ins[used]
        rows, places = np.unique(stand_ins["rows"][counts := stand_ins["shares"] > 0], return_inverse=True)
        table, stand_ins["rows"][counts] = vectors_at(rows), places
    table.flags.writeable = False  # as a mapped one is, so that one compiled form serves both
    sums = np.zeros((len(piece.ends), table.shape[1]), np.float32)
    scratch = np.zeros(len(stand_ins), np.int32)
    sum_texts(ids.astype(np.int32, copy=False), piece.ends, stand_ins, table, scratch, sums)
    if is_whole and not np.isfinite(sums[:, 0]).all():
        return _sums(piece, stand_ins, None, vectors_at)  # which names the word at fault
    return piece.tags, sums
