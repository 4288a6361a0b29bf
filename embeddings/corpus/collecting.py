"""Gathering pieces into an encoded corpus."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from embeddings.corpus.arrays import Spool
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import Lexicon, Piece
from embeddings.storage.atomic import PathLike
from embeddings.storage.keys import Key
from embeddings.text import Pipeline


class Collector:
    def __init__(self, temp_dir: PathLike | None, tagged: bool | None) -> None:
        """Where `tagged` is True, a document without tags gets its number as one."""
        self._tagged = tagged
        self._ids = Spool(np.int32, temp_dir)
        self._sentence_starts = Spool(np.int64, temp_dir, [0])
        self._document_starts = Spool(np.int64, temp_dir, [0])
        self._tags = Lexicon()
        self._tag_ids = Spool(np.int32, temp_dir)
        self._tag_starts = Spool(np.int64, temp_dir, [0])

    @property
    def word_count(self) -> int:
        return self._ids.length

    @property
    def sentence_count(self) -> int:
        return self._sentence_starts.length - 1

    @property
    def document_count(self) -> int:
        return self._document_starts.length - 1

    def add(self, piece: Piece) -> None:
        if piece.tags is not None and self._tagged is not False:
            self._fill_in_tags()
            self._add_tags(piece.tags)
        self._document_starts.extend(np.flatnonzero(piece.closes) + self._sentence_starts.length)
        self._sentence_starts.extend(piece.ends + self._ids.length)
        self._ids.extend(piece.ids)

    def finish(self, keys: Sequence[Key], pipeline: Pipeline | None, report: dict[str, Any]) -> EncodedCorpus:
        count = self.document_count
        tag_keys: Sequence[Key]
        if self._tag_starts.length > 1:
            self._fill_in_tags()
            tag_keys, tag_ids, tag_starts = self._tags.keys, self._tag_ids.finish(), self._tag_starts.finish()
        elif self._tagged:
            tag_keys, tag_ids, tag_starts = (
                range(count),
                np.arange(count, dtype=np.int32),
                np.arange(count + 1),
            )
        else:
            tag_keys, tag_ids, tag_starts = [], np.empty(0, np.int32), np.zeros(count + 1, np.int64)
        return EncodedCorpus(
            ids=self._ids.finish(),
            sentence_starts=self._sentence_starts.finish(),
            document_starts=self._document_starts.finish(),
            keys=keys,
            tag_keys=tag_keys,
            tag_ids=tag_ids,
            tag_starts=tag_starts,
            pipeline=pipeline,
            report=report,
        )

    def _add_tags(self, tags: list[Sequence[Any]]) -> None:
        self._tag_starts.extend(np.cumsum([len(own) for own in tags], dtype=np.int64) + self._tag_ids.length)
        self._tag_ids.extend(self._tags.number(list(itertools.chain.from_iterable(tags)), clean=True))

    def _fill_in_tags(self) -> None:
        if untagged := range(self._tag_starts.length - 1, self.document_count):
            self._add_tags([(number,) if self._tagged else () for number in untagged])
