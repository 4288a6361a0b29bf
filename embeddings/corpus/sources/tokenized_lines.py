"""The source beneath gensim's readers: tokenized text, a sentence or a document on each line."""

from collections.abc import Hashable, Iterator

import numpy as np

from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.scanner import Scanner
from embeddings.corpus.sources.files import Files
from embeddings.corpus.sources.finding import File
from embeddings.corpus.sources.table_rows import DocumentColumns
from embeddings.io.tables.open_table import ReadOptions


class Lines(Files):
    """Sentences of up to `longest` tokens, from the first `limit` lines of each file.

    With no `longest`, each line is a numbered document, even a blank one.
    """

    def __init__(self, files: list[File], longest: int | None, limit: int | None) -> None:
        super().__init__(files, DocumentColumns(), ReadOptions("lines"))
        self.longest, self.limit = longest, limit
        self.is_portable &= limit is None

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        for file in self.files:
            lines = Files([file], self.columns, self.options).pieces(scanner)
            lines = lines if self.limit is None else _first(lines, self.limit)
            if self.longest is not None:
                yield from _as_sentences(lines, min(self.longest, 1 << 60))
            else:  # where tags are required, documents get their numbers anyway
                yield from _numbered(lines) if scanner.tagged is None else lines

    def stamp(self) -> Hashable | None:
        stamp = super().stamp()
        return stamp and (stamp, self.longest, self.limit)


def _numbered(pieces: Iterator[IdBlock]) -> Iterator[IdBlock]:
    first = 0
    for piece in pieces:
        yield piece._replace(tags=[[first + number] for number in range(len(piece.ends))])
        first += len(piece.ends)


def _first(pieces: Iterator[IdBlock], count: int) -> Iterator[IdBlock]:
    for piece in pieces if count else ():
        if len(piece.ends) >= count:
            yield piece.split(count)[0]
            return
        count -= len(piece.ends)
        yield piece


def _as_sentences(pieces: Iterator[IdBlock], longest: int) -> Iterator[IdBlock]:
    begun = 0  # tokens of the sentence that the last piece left open
    for piece in pieces:
        bounds = np.concatenate([[-begun], piece.ends, [len(piece.ids)]])
        lengths = np.diff(bounds)
        cuts = [
            np.arange(bounds[n] + longest, bounds[n + 1], longest) for n in np.flatnonzero(lengths > longest)
        ]
        ends = np.sort(np.concatenate([piece.ends[lengths[:-1] > 0], *cuts]))
        begun = len(piece.ids) - (int(ends[-1]) if len(ends) else -begun)
        yield IdBlock(piece.ids, ends, np.ones(len(ends), bool))
