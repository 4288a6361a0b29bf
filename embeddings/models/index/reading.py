"""Reading an index's documents once, for both their tokens and their texts as they were written."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import advice
from embeddings._types import Key, PathLike
from embeddings.corpus.arrays import Spool, offsets_of
from embeddings.corpus.corpus import Corpus
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoder import encode
from embeddings.corpus.inputs import Input, decode, input_of, is_log, scan
from embeddings.corpus.lexicon import IdBlock, Tags
from embeddings.corpus.scanner import Scanner, Source
from embeddings.corpus.sources.files import Saved
from embeddings.corpus.sources.memory import Encoded, is_missing
from embeddings.errors import SettingError
from embeddings.io.vector_files.vector_input import INTEGER
from embeddings.models.index.documents import Lists
from embeddings.models.training_input import as_raw_if_strings
from embeddings.text import Pipeline, Whitespace
from embeddings.text.pipeline import have_same_steps

_DEFAULT = Pipeline()


def _spellings(chunk: str) -> list[Key]:
    return list(dict.fromkeys([chunk, *_DEFAULT(chunk)]))


# For raw text against documents that came as tokens, which may or may not have kept their case and marks.
AS_TYPED_OR_AS_WORDS = Pipeline([Whitespace(), _spellings])


class Read(NamedTuple):
    corpus: EncodedCorpus
    texts: Lists
    is_written: bool  # or the source had only tokens, and the texts are those, joined by spaces

    def tags(self, first_number: int) -> list[Tags]:
        """A document without any has its number."""
        keys, starts = self.corpus.tag_keys, self.corpus.tag_starts.tolist()
        tags = [keys[id] for id in self.corpus.tag_ids.tolist()]
        spans = enumerate(itertools.pairwise(starts), first_number)
        return [tags[start:stop] or [number] for number, (start, stop) in spans]


def as_text(document: str | Iterable[object]) -> str:
    return document.removesuffix("\r") if isinstance(document, str) else " ".join(map(str, document))


def number_after(tags: Iterable[Key]) -> int:
    """The first that no tag spells, nor any larger one."""
    return 1 + max((int(tag) for tag in tags if INTEGER.fullmatch(str(tag))), default=-1)


def as_input(given: Any) -> Input:
    """As for an encoder, and a generator of strings too, since an index never needs it twice."""
    if isinstance(given, Iterator):
        given, ahead = itertools.tee(given)
        if isinstance(next(itertools.filterfalse(is_missing, ahead), ""), str):
            given = Corpus.from_texts(given)
    return input_of(as_raw_if_strings(given))


def like(pipeline: Pipeline | None, given: Input) -> Input:
    """More documents for an index of raw text, whose queries could miss them if they were read otherwise."""
    if pipeline is None or isinstance(given.source, Saved | Encoded):
        return given
    if (named := given.settings.pipeline) and not have_same_steps(named, pipeline):
        raise SettingError(
            f"The corpus is tokenized differently from the index, so queries would miss its words. It has "
            f"{named!r}, and the index {pipeline!r}. "
            + advice("Name no pipeline in the corpus.", "Give no flags for tokens.")
        )
    return Input(given.source, given.settings._replace(is_raw=True))


def read(given: Input, pipeline: Pipeline | None, workers: int | None = None) -> Read:
    """`pipeline` is the index's, once it has one."""
    recorder = _Recorder(given.source, given.settings.temp_dir)
    has_texts = not (isinstance(given.source, Saved | Encoded) or is_log(given))
    source = Input(recorder, given.settings) if has_texts else given
    corpus = encode(source, tagged=None, pipeline=pipeline, workers=workers)
    if recorder.count != corpus.document_count:  # some came as ids, as from an array, a log or a saved corpus
        recorder = _Recorder(given.source, given.settings.temp_dir)
        for tokens in decode(*scan(corpus, tagged=False)):
            recorder.record([tokens])
    return Read(corpus, recorder.finish(), recorder.saw_text)


class _Recorder(Source):
    def __init__(self, source: Source, temp_dir: PathLike | None) -> None:
        self._source, self._data = source, Spool(np.uint8, temp_dir)
        self._lengths: list[int] = []
        self.saw_text = False

    @property
    def count(self) -> int:
        return len(self._lengths)

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        scanner.listener = self.record
        return self._source.pieces(scanner)

    def facts(self) -> dict[str, object]:
        return self._source.facts()

    def record(self, documents: Sequence[str | Iterable[object]]) -> None:
        self.saw_text |= isinstance(documents[0], str)
        data = [as_text(each).encode("utf-8", "surrogatepass") for each in documents]
        self._data.extend(np.frombuffer(b"".join(data), np.uint8))
        self._lengths += map(len, data)

    def finish(self) -> Lists:
        return Lists(self._data.finish(), offsets_of(self._lengths))
