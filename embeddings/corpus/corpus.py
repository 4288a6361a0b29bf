"""Corpus: raw text, wherever it is, with the way to read it."""

import copy
import dataclasses
import functools
import json
import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from embeddings._checks import one_of
from embeddings.corpus.arrays import temporary_file, temporary_space
from embeddings.corpus.columns import choose_text_column
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.encoding import collect, learn_phrases
from embeddings.corpus.files import File, even_runs, find_files, is_read_once, line_spans, stamp_files
from embeddings.corpus.lexicon import Piece
from embeddings.corpus.planning import plan_reading
from embeddings.corpus.reading import Readable, Reading, Recipe
from embeddings.corpus.sources import FORMATS, ReadSettings, read_files, read_frame, read_texts
from embeddings.errors import SettingError, WrongTypeError
from embeddings.storage.atomic import PathLike, check_writable
from embeddings.storage.decoding import check_decoding, evident_encoding, read_blocks
from embeddings.storage.records import FrameTable, ParquetTable
from embeddings.storage.streams import is_local_file, is_plain_file, open_bytes
from embeddings.storage.table import SAMPLE_ROWS
from embeddings.storage.tables import ROW_POLICIES, check_delimiter
from embeddings.storage.tensorfile import is_tensor_file
from embeddings.text import Pipeline, Whitespace
from embeddings.text.gate import EMPTY_POLICIES
from embeddings.text.joining import PhraseTable
from embeddings.text.steps import Function

Columns = str | int | Sequence[str | int] | None


class Corpus(Readable):
    """Documents from files or a pandas table, tokenized by a pipeline.

    `source` is a path, a folder, a glob, a URL, "-" for standard input or an open file; a list of
    those; a DataFrame or Series; or a file that `save` wrote. The format, the compression and the
    encoding are detected. docs/input.md describes each setting.

    Iterating gives each document's tokens, as a TaggedDocument where it has tags of its own.
    """

    def __init__(
        self,
        source: Any,
        *,
        text: Columns = None,
        tags: Columns = None,
        pipeline: Pipeline | None = None,
        pretokenized: bool = False,
        phrases: Any = None,
        format: str | None = None,
        encoding: str | None = None,
        errors: str = "strict",
        delimiter: str | None = None,
        header: bool = True,
        on_error: str = "raise",
        on_empty: str | None = None,
        temp_dir: PathLike | None = None,
    ) -> None:
        one_of("format", format, (None, *FORMATS))
        one_of("on_error", on_error, ROW_POLICIES)
        one_of("on_empty", on_empty, (None, *EMPTY_POLICIES))
        check_decoding(encoding, errors)
        check_delimiter(delimiter)
        if temp_dir is not None:
            with temporary_space(temp_dir):
                temporary_file(self, temp_dir).close()
        self._settings = ReadSettings(
            _names(text), _names(tags), format, encoding, errors, delimiter, bool(header), on_error, temp_dir
        )
        self._recipe = Recipe(True, _pipeline(pipeline, pretokenized), _stages(phrases), on_empty, temp_dir)
        self._texts: tuple[Iterable[Any], Iterable[Any] | None] | None = None
        self._frame: Any = None
        self._files: list[File] = []
        if hasattr(source, "iloc") or hasattr(source, "to_frame"):
            self._frame = source if hasattr(source, "columns") else source.to_frame(source.name or "text")
            if not hasattr(source, "columns") and text is None:
                self._settings = dataclasses.replace(self._settings, text=(str(self._frame.columns[0]),))
            if hasattr(source, "to_delayed") and not self._settings.text:  # one choice for all partitions
                table = FrameTable(self._frame.to_delayed()[0].iloc[:SAMPLE_ROWS].compute(), on_error)
                chosen = (choose_text_column(table, self._settings.tags),)
                self._settings = dataclasses.replace(self._settings, text=chosen)
            self._refuse("a pandas table", "format", "encoding", "errors", "delimiter", "header")
        else:
            self._files = find_files(source)
        self._is_one_shot = any(is_read_once(file.source) for file in self._files)
        self._is_saved = (
            len(self._files) == 1 and is_local_file(path := self._files[0].source) and is_tensor_file(path)
        )
        if self._is_saved:
            self._refuse(
                "a saved corpus", "text", "tags", "format", "encoding", "delimiter", "header", "pipeline"
            )
        elif format in ("lines", "files", "npy"):
            self._refuse(f"format={format!r}", "text", "tags", "delimiter", "header")
        elif format in ("jsonl", "parquet"):
            self._refuse(f"format={format!r}", "delimiter", "header")

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[Any],
        tags: Iterable[Any] | None = None,
        *,
        pipeline: Pipeline | None = None,
        pretokenized: bool = False,
        phrases: Any = None,
        on_empty: str | None = None,
        temp_dir: PathLike | None = None,
    ) -> "Corpus":
        """Raw strings, or token lists, from any iterable. `tags` has a tag or a list of tags for each."""
        for name, values in (("texts", texts), ("tags", () if tags is None else tags)):
            if hasattr(values, "columns"):  # iterating over it would give the names of its columns
                raise WrongTypeError(f"{name} is a table. Pass one column of it, or use Corpus(frame).")
            if isinstance(values, str | bytes) or not isinstance(values, Iterable):
                raise WrongTypeError(f"{name} has an item for each document: write {name}=[{values!r:.60}].")
        corpus = cls(
            [],
            pipeline=pipeline,
            pretokenized=pretokenized,
            phrases=phrases,
            on_empty=on_empty,
            temp_dir=temp_dir,
        )
        corpus._texts = texts, tags
        corpus._is_one_shot = isinstance(texts, Iterator) or isinstance(tags, Iterator)
        return corpus

    def save(self, path: PathLike) -> None:
        """Read and tokenize the corpus, and store the result. `Corpus(path)` opens it without parsing."""
        check_writable(path)
        collect(learn_phrases(plan_reading(self, None, None))).save(path)

    def __repr__(self) -> str:
        if self._texts or self._frame is not None:
            return f"<Corpus of {'texts' if self._texts else 'a pandas table'}>"
        return (
            f"<Corpus of {self._files[0].label if len(self._files) == 1 else f'{len(self._files):,} files'}>"
        )

    def _read(self, reading: Reading) -> Iterator[Piece]:
        if self._texts:
            return read_texts(*self._texts, reading)
        if self._frame is not None and hasattr(self._frame, "to_delayed"):
            frames = (partition.compute() for partition in self._frame.to_delayed())
            return (piece for frame in frames for piece in read_frame(frame, self._settings, reading))
        if self._frame is not None:
            return read_frame(self._frame, self._settings, reading)
        return read_files(self._files, self._settings, reading)

    def _documents(self) -> Iterator[Any]:
        plain = copy.copy(self)
        plain.__class__ = Corpus  # a subclass's own __iter__ may be what called this
        plan = learn_phrases(plan_reading(plain, None, None))
        yield from plan.reading.decode(plan.pieces())

    def _saved(self) -> EncodedCorpus | None:
        return EncodedCorpus.load(self._files[0].source) if self._is_saved else None

    def _stamp(self) -> Hashable | None:
        pipeline, files = self._recipe.pipeline, self._files and stamp_files(self._files)
        if not files or (pipeline and any(isinstance(step, Function) for step in pipeline.steps)):
            return None
        stages = [*(pipeline._phrases if pipeline else ()), *self._recipe.phrases]
        phrases = tuple(
            (frozenset(stage.scores), stage.connector_words, stage.delimiter)
            if isinstance(stage, PhraseTable)
            else stage._settings()
            for stage in stages
        )
        return (
            files,
            self._settings,
            pipeline and json.dumps(pipeline.to_data()),
            phrases,
            self._recipe.on_empty,
        )

    def _parts(self, count: int) -> list["Corpus"]:
        """Up to `count` corpora that hold the same documents, in order, and can each be read alone.

        Documents without tags are numbered from 0 in each part. Phrases that have yet to be learned
        need the whole corpus, which then stays one part.
        """
        must_learn = not all(isinstance(stage, PhraseTable) for stage in self._recipe.phrases)
        are_paths = all(isinstance(file.source, str) for file in self._files)
        if count < 2 or must_learn or self._is_saved or self._is_one_shot or not self._files or not are_paths:
            return [self]
        settings = self._settings
        files: list[tuple[File, float]] = []
        total = sum(map(_size, self._files))
        for file in self._files:
            pieces = math.ceil(count * _size(file) / total)
            if settings.format != "files" and (pieces > 1 or not (files or settings.text)):
                settings, split = _split_file(file, settings, pieces)
                files += split
            else:
                files.append((file, _size(file)))
        parts = []
        for start, stop in even_runs([weight for _, weight in files], count):
            parts.append(part := copy.copy(self))
            part._settings, part._files = settings, [file for file, _ in files[start:stop]]
        return parts

    def _is_reachable_elsewhere(self) -> bool:
        are_paths = bool(self._files) and all(isinstance(file.source, str) for file in self._files)
        return self._collection() is not None or (are_paths and not self._is_one_shot)

    def _parts_for_others(self, count: int) -> list["Corpus"]:
        """Another process has another working folder."""
        whole = copy.copy(self)
        whole._files = [
            file._replace(source=os.path.abspath(file.source)) if is_local_file(file.source) else file
            for file in self._files
        ]
        return whole._parts(count)

    def _collection(self) -> Any:
        source: Any = self._texts[0] if self._texts and self._texts[1] is None else self._frame
        must_learn = not all(isinstance(stage, PhraseTable) for stage in self._recipe.phrases)
        if hasattr(source, "to_delayed") and must_learn:
            return source.repartition(npartitions=1)
        return source if hasattr(source, "to_delayed") else None

    def _partition_reader(self) -> Callable[[Any], "Corpus"]:
        """From a partition of the collection to a corpus with these settings."""
        blank = copy.copy(self)
        blank._texts = blank._frame = None
        return functools.partial(_holding, blank, is_frame=self._frame is not None)

    def _refuse(self, what: str, *names: str) -> None:
        for name in names:
            given = self._recipe.pipeline if name == "pipeline" else getattr(self._settings, name)
            if given != getattr(ReadSettings(), name, None):
                raise SettingError(f"The {name} setting does not apply to {what}. Leave it out.")


def _holding(blank: Corpus, partition: Any, is_frame: bool) -> Corpus:
    corpus = copy.copy(blank)
    corpus._texts, corpus._frame = (None, partition) if is_frame else ((partition, None), None)
    return corpus


def _split_file(
    file: File, settings: ReadSettings, count: int
) -> tuple[ReadSettings, list[tuple[File, float]]]:
    """Parts of a file with their weights, and the settings with the text column settled for all parts."""
    whole: list[tuple[File, float]] = [(file, _size(file))]
    if file.span or file.row_groups:
        return settings, whole
    with open_bytes(file.source) as stream:
        head = stream.peek()
        format, rows = settings.format_of(file, head), []
        if format not in ("lines", "npy"):
            with settings.open_table(file, stream) as table:
                if table.columns and not (settings.text or settings.chosen_text):
                    chosen = (choose_text_column(table, settings.tags),)
                    settings = dataclasses.replace(settings, chosen_text=chosen)
                rows = table.group_rows if isinstance(table, ParquetTable) else []
                if table.unit == "item":  # one JSON array
                    return settings, whole
    if not is_plain_file(file.source):
        return settings, whole
    if rows:
        share = _size(file) / max(1, sum(rows))
        return settings, [
            (file._replace(row_groups=r), share * sum(rows[slice(*r)])) for r in even_runs(rows, count)
        ]
    encoding = settings.encoding or evident_encoding(head) or "utf-8"
    ends_lines_plainly = "\n".encode(encoding).removeprefix(b"\xef\xbb\xbf") == b"\n"
    if format in ("lines", "jsonl") and ends_lines_plainly and head.count(b"\r") <= head.count(b"\n") + 1:
        next(read_blocks(file.source, settings.encoding, settings.errors), None)  # refuses binary data
        spans = line_spans(file.source, count)
        return settings, [(file._replace(span=span, format=format), span[1] - span[0]) for span in spans]
    return settings, whole


def _size(file: File) -> int:
    return max(1, os.path.getsize(file.source)) if is_local_file(file.source) else 1


def _names(columns: Columns) -> tuple[str, ...]:
    if columns is None:
        return ()
    return tuple(map(str, columns)) if isinstance(columns, list | tuple) else (str(columns),)


def _pipeline(pipeline: Any, pretokenized: bool) -> Pipeline | None:
    if pipeline is not None and pretokenized:
        raise SettingError(
            "Give pipeline or pretokenized, not both. Pipeline([Whitespace(), ...]) does both."
        )
    if pipeline is not None and not isinstance(pipeline, Pipeline):
        raise WrongTypeError(
            f"pipeline must be a Pipeline, not {pipeline!r:.60}. Write Pipeline([step, ...]), or "
            "Pipeline([Segmenter(function)]) for a tokenizer of your own."
        )
    return Pipeline([Whitespace()]) if pretokenized else pipeline


def _stages(phrases: Any) -> tuple[Any, ...]:
    """A table for phrases that are known already, and a Phrases for those to be found in the corpus."""
    if phrases is None or phrases is False:
        return ()
    if isinstance(phrases, list | tuple):
        return tuple(stage for item in phrases for stage in _stages(item))
    from embeddings.corpus.phrases import FrozenPhrases, Phrases  # loads the compiler

    phrases = Phrases() if phrases is True else phrases
    if not isinstance(phrases, Phrases | FrozenPhrases):
        raise WrongTypeError(f"phrases must be True, a Phrases or a FrozenPhrases, not {phrases!r:.60}.")
    is_blank = isinstance(phrases, Phrases) and not phrases.corpus_word_count
    return (phrases if is_blank else phrases._as_stage(),)
