"""Sources that are files: finding them, reading each by its format, and dividing them for a cluster."""

import collections
import contextlib
import dataclasses
import glob
import io
import itertools
import math
import os
import re
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from embeddings._messages import advice, warn
from embeddings.corpus.encoded import EncodedCorpus
from embeddings.corpus.lexicon import IdBlock
from embeddings.corpus.reading import Source
from embeddings.corpus.scanner import Document, Scanner
from embeddings.corpus.sources.memory import Encoded, checked_array
from embeddings.corpus.sources.table_rows import (
    DocumentColumns,
    Tables,
    columns_for_parts,
    pieces_of_tables,
    table_pieces,
)
from embeddings.errors import (
    FileError,
    FormatError,
    InputError,
    MissingFileError,
    SettingError,
    WrongTypeError,
)
from embeddings.io.decoding import check_size, read_blocks, unicode_form
from embeddings.io.magic_bytes import is_own
from embeddings.io.streams import (
    HEAD_BYTES,
    STANDARD_INPUT,
    is_local_file,
    is_plain_file,
    is_remote,
    open_bytes,
    open_file,
    plain_suffix,
    source_name,
)
from embeddings.io.tables.open_table import ReadOptions, format_of, open_table
from embeddings.io.tables.parquet_table import ParquetTable, Partition, folder_parts, is_parquet_folder
from embeddings.io.tables.table import TEXT_NAMES, Table

# What systems and programs leave beside the data.
_CLUTTER = re.compile(
    r"thumbs\.db|desktop\.ini|__macosx|_(success|(common_|spark_)?metadata|temporary|(committed|started)_\w+)",
    re.IGNORECASE,
)


class File(NamedTuple):
    source: Any  # a path, a URL, "-" or an open file
    label: str  # its tag, where it is one document
    span: tuple[int, int] | None = None  # a range of bytes
    row_groups: tuple[int, int] | None = None  # of a Parquet file
    format: str | None = None  # of a part, whose own first bytes might mislead
    partition: Partition = ()  # of a file in a folder of Parquet


class Files(Source):
    """A document for each line, row of a table or row of an array, as each file's format has it."""

    def __init__(self, files: list[File], columns: DocumentColumns, options: ReadOptions) -> None:
        self.files, self.columns, self.options = files, columns, options
        self.is_one_shot = any(is_read_once(file.source) for file in files)
        has_paths = bool(files) and all(isinstance(file.source, str) for file in files)
        self.is_portable = has_paths and not self.is_one_shot

    def __str__(self) -> str:
        return source_name(self.files[0].source) if len(self.files) == 1 else f"{len(self.files):,} files"

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        if self.columns.group_by or self.columns.where:
            return pieces_of_tables(self._tables(), self.columns, scanner, str(self), self.options.temp_dir)
        return self._pieces_of_any_format(scanner)

    def _tables(self) -> Tables:
        columns = self.columns
        for file in self.files:
            with open_bytes(rewound(file.source), file.span) as stream:
                if (format := self._format_of(file, stream.peek())) == "npy":
                    raise InputError(
                        f"{stream.name} is an array, with no columns to group or choose rows by."
                    )
                with self._open_table(file, format, stream) as table:
                    yield table, (columns := columns.settled(table))

    def _pieces_of_any_format(self, scanner: Scanner) -> Iterator[IdBlock]:
        columns = self.columns
        for file in self.files:
            with open_bytes(rewound(file.source), file.span) as stream:
                format = self._format_of(file, stream.peek())
                if format == "lines":
                    yield from scanner.lines(self._prose_of(stream, scanner), stream.name)
                elif format == "npy":
                    yield from scanner.array(self._load_array(file, stream))
                else:
                    with self._open_table(file, format, stream) as table:
                        columns = columns.settled(table)
                        yield from table_pieces(table, columns, scanner, table.rows)

    def stamp(self) -> Hashable | None:
        stamps = stamp_files(self.files)
        return (type(self).__name__, stamps, self.columns, self.options) if stamps else None

    def split(self, count: int) -> list["Files"]:
        if not self.is_portable:
            return [self]
        count = 1 if self.columns.group_by else count  # a group's rows may be anywhere
        columns = self.columns if count == 1 else columns_for_parts(self._tables(), self.columns, str(self))
        total = sum(map(_size, self.files))
        weighed: list[tuple[File, float]] = []
        for file in self.files:
            if is_local_file(file.source):  # another process has another working folder
                file = file._replace(source=os.path.abspath(file.source))
            shares = math.ceil(count * _size(file) / total)
            parts = None
            if count > 1 and (shares > 1 or not (weighed or columns.text)):
                columns, parts = self._split_file(file, columns, shares)
            weighed += parts or [(file, _size(file))]
        runs = _even_runs([weight for _, weight in weighed], count)
        return [type(self)([file for file, _ in weighed[slice(*run)]], columns, self.options) for run in runs]

    def _split_file(
        self, file: File, columns: DocumentColumns, count: int
    ) -> tuple[DocumentColumns, list[tuple[File, float]] | None]:
        """The columns, settled for all parts, and the parts with their weights if the file can be divided."""
        with open_bytes(file.source) as stream:
            head = stream.peek()
            format, rows = self._format_of(file, head), []
            if format not in ("lines", "npy"):
                with self._open_table(file, format, stream) as table:
                    columns = columns.settled(table)
                    rows = table.group_rows if isinstance(table, ParquetTable) else []
                    if table.unit == "item":  # one JSON document
                        return columns, None
        if not is_plain_file(file.source):
            return columns, None
        if rows:
            share, runs = _size(file) / max(1, sum(rows)), _even_runs(rows, count)
            return columns, [(file._replace(row_groups=run), share * sum(rows[slice(*run)])) for run in runs]
        encoding = self.options.encoding or unicode_form(head)
        ends_lines_plainly = "\n".encode(encoding).removeprefix(b"\xef\xbb\xbf") == b"\n"
        if format in ("lines", "jsonl") and ends_lines_plainly and head.count(b"\r") <= head.count(b"\n") + 1:
            next(self._text_of(file.source), None)  # refuses binary data
            spans = _line_spans(file.source, count)
            return columns, [(file._replace(span=span, format=format), span[1] - span[0]) for span in spans]
        return columns, None

    def _text_of(self, source: Any) -> Iterator[bytes]:
        return read_blocks(source, self.options.encoding, self.options.errors)

    def _prose_of(self, stream: io.BufferedReader, scanner: Scanner) -> Iterator[bytes]:
        blocks = self._text_of(stream)
        if opening := next(blocks, b""):
            if self.options.format is None:  # format="lines" says that all of it is text
                text = opening[:HEAD_BYTES].decode("utf-8", "ignore")
                scanner.check_prose(text, stream.name, _suffix(stream.name), is_file_of_lines=True)
            yield opening
        yield from blocks

    def _format_of(self, file: File, head: bytes) -> str:
        named, hints = self.columns.named, (*TEXT_NAMES, *self.columns.text, *self.columns.group_by)
        return file.format or format_of(file.source, head, self.options, named, hints)

    def _open_table(
        self, file: File, format: str, stream: io.BufferedReader
    ) -> contextlib.AbstractContextManager[Table]:
        options = dataclasses.replace(self.options, format=format)
        return open_table(
            file.source,
            options,
            self.columns.named,
            () if self.columns.text else TEXT_NAMES,
            stream=stream,
            row_groups=file.row_groups,
            partition=file.partition,
        )

    def _load_array(self, file: File, stream: io.BufferedReader) -> np.ndarray:
        if self.columns.text or self.columns.tags:
            raise SettingError(f"{stream.name} is an array, which has no columns. Leave out text= and tags=.")
        array: np.ndarray
        try:
            if is_plain_file(file.source):
                array = np.lib.format.open_memmap(file.source, "r")
            else:
                array = np.lib.format.read_array(io.BytesIO(stream.read()), allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(f"{stream.name} is not a whole .npy file of numbers: {error}.") from error
        return checked_array(array, stream.name)


class WholeFiles(Files):
    """Each file is a document, with its name as the tag."""

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        return scanner.documents(self._documents(scanner), str)

    def folder_name(self) -> str | None:
        """Of the one folder within which all tags are paths, if there is one."""
        if not all(is_local_file(file.source) and file.source != file.label for file in self.files):
            return None
        above = {Path(os.path.abspath(f.source)).parts[: -len(Path(f.label).parts)] for f in self.files}
        return Path(*above.pop()).name if len(above) == 1 else None

    def _split_file(self, file: File, columns: DocumentColumns, count: int) -> tuple[DocumentColumns, None]:
        return columns, None

    def _documents(self, scanner: Scanner) -> Iterator[Document]:
        skipped = []
        for file in self.files:
            text, name = bytearray(), source_name(file.source)
            try:
                for block in self._text_of(rewound(file.source)):
                    text += block
                    check_size(len(text), name)
            except (InputError, FormatError) as error:
                if self.options.on_error == "raise":
                    mend = "To pass over such files, give on_error='skip'."
                    raise InputError(f"{error} {mend}") from None
                skipped.append(str(error))
            else:
                scanner.check_prose((decoded := text.decode())[:HEAD_BYTES], name, _suffix(name))
                yield decoded, [file.label], name
        if skipped:
            scanner.skipped_rows += len(skipped)
            warn(f"Skipped {len(skipped):,} files. The first: {skipped[0]}")


class Saved(Files):
    """The one file that `Corpus.save` wrote."""

    def load(self) -> Encoded:
        return Encoded(EncodedCorpus.load(self.files[0].source))

    def pieces(self, scanner: Scanner) -> Iterator[IdBlock]:
        return self.load().pieces(scanner)

    def split(self, count: int) -> list[Files]:
        return super().split(1)


def file_source(files: list[File], columns: DocumentColumns, options: ReadOptions, whole: bool) -> Files:
    # A file that cannot be unpacked says so when it is read.
    if len(files) == 1 and is_local_file(files[0].source):
        with contextlib.suppress(InputError, FileError), open_bytes(files[0].source) as stream:
            if is_own(stream.peek()):
                return Saved(files, columns, options)
    return (WholeFiles if whole else Files)(files, columns, options)


def find_files(source: Any) -> list[File]:
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        source = [source]
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise WrongTypeError(f"Corpus takes paths or a pandas table, not {source!r:.60}.")
    paths = sorted(source, key=str) if isinstance(source, set | frozenset) else source
    return _labelled([_expand(path) for path in paths])


def stamp_files(files: Sequence[File]) -> Hashable | None:
    """Changes when any of the files does. None unless all are local and regular."""
    if not all(is_local_file(file.source) for file in files):
        return None
    stamps = []
    for file in files:
        status = os.stat(file.source)
        with open_file(file.source) as stream:
            opening = zlib.crc32(stream.read(HEAD_BYTES))  # the clock is too coarse for a small file
        times = status.st_mtime_ns, status.st_ctime_ns
        stamps.append((os.path.realpath(file.source), *file[1:-1], status.st_size, times, opening))
    return tuple(stamps)


def is_read_once(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return not (hasattr(source, "seekable") and source.seekable())
    return source == STANDARD_INPUT or (os.path.exists(source) and not os.path.isfile(source))


def rewound(source: Any) -> Any:
    """An open file starts again at its beginning on each pass, where it can."""
    if not isinstance(source, str | os.PathLike) and not is_read_once(source):
        source.seek(0)
    return source


def _line_spans(path: str, count: int) -> list[tuple[int, int]]:
    """Up to `count` ranges of bytes, of whole lines and about equal size."""
    size, cuts = os.path.getsize(path), [0]
    with open_file(path) as file:
        for number in range(1, count):
            if (target := size * number // count) > cuts[-1]:
                file.seek(target - 1)
                while (line := file.readline(HEAD_BYTES)) and not line.endswith(b"\n"):
                    pass
                if file.tell() < size:
                    cuts.append(file.tell())
    return list(itertools.pairwise([*cuts, size]))


def _even_runs(weights: Sequence[float], count: int) -> list[tuple[int, int]]:
    """Up to `count` ranges of consecutive items, of about equal weight."""
    weights = [max(weight, 1) for weight in weights]
    total, ends = sum(weights), itertools.accumulate(weights)
    runs = [int((end - weight / 2) * count / total) for end, weight in zip(ends, weights, strict=True)]
    starts = [place for place, run in enumerate(runs) if place == 0 or run != runs[place - 1]]
    return list(itertools.pairwise([*starts, len(weights)]))


def _suffix(name: str) -> str:
    """A bare dot for none, and for a number, as in mail.0017."""
    return plain_suffix(name).rstrip("0123456789") or "."


def _size(file: File) -> int:
    return max(1, os.path.getsize(file.source)) if is_local_file(file.source) else 1


class _Found(NamedTuple):
    """The files that one argument names, each labelled by its path from the `folder`."""

    folder: tuple[str, ...]  # the names that lead to it; none for a relative path, which is its own label
    files: list[File]


def _labelled(found: list[_Found]) -> list[File]:
    """Different files get different labels, with no more of their folders' names than that takes.

    A label is saved as a tag, so it must not show where a user keeps things.
    """
    folders = {each.folder for each in found}
    depth = next(
        n for n in itertools.count() if len({folder[::-1][:n] for folder in folders}) == len(folders)
    )
    files, sources_by_label = [], collections.defaultdict[str, dict[Any, int]](dict)
    for folder, own in found:
        for file in own:
            label = "/".join([*folder[max(0, len(folder) - depth) :], file.label.replace(os.sep, "/")])
            # URLs may differ only in their queries, and open files may have no names.
            sources = sources_by_label[label]
            place = id(file.source) if hasattr(file.source, "read") else file.source
            number = sources.setdefault(place, len(sources) + 1)
            files.append(file._replace(label=label if number == 1 else f"{label}#{number}"))
    return files


def _under(folder: str, files: list[File]) -> _Found:
    names = tuple(filter(None, os.path.abspath(folder).split(os.sep)))
    return _Found(names, [file._replace(label=os.path.relpath(file.label, folder)) for file in files])


def _one_file(source: Any, name: str) -> _Found:
    if is_remote(name):
        *folder, name = filter(None, source_name(name).split("/"))
        return _Found(tuple(folder), [File(source, name)])
    files = [File(source, name)]
    return _under(os.path.dirname(name), files) if os.path.isabs(name) else _Found((), files)


def _expand(source: Any) -> _Found:
    if hasattr(source, "read"):
        return _one_file(source, source_name(source) if hasattr(source, "name") else "file")
    if isinstance(source, str) and (source == STANDARD_INPUT or is_remote(source)):
        return _one_file(source, source)
    if not isinstance(source, str | os.PathLike):
        raise WrongTypeError(
            f"Corpus takes paths, not {source!r:.60}. Pass texts or token lists as Corpus.from_texts(texts)."
        )
    path = os.fspath(source) if os.path.lexists(source) else os.path.expanduser(source)
    if os.path.isdir(path):
        found = _files_in(path)
        reason = "the folder holds no files"
    elif os.path.exists(path):
        found = [File(path, path)]
    elif set("*?[") & set(path) and "\n" not in path and "\0" not in path:
        matches = sorted(glob.glob(path, recursive=True))
        matches = [match for match in matches if not _is_swept_up(match, path)]
        inside = (_files_in(match) if os.path.isdir(match) else [File(match, match)] for match in matches)
        found = list({file.source: file for file in itertools.chain.from_iterable(inside)}.values())
        reason = "no file matches"
    else:
        found, reason = [], "there is no such file"
    if not found:
        mend = (
            advice(" For raw texts rather than paths, use Corpus.from_texts(texts).", "")
            if " " in path
            else ""
        )
        shown = path if len(path) < 300 and path.isprintable() else f"{path!r:.60}"
        raise MissingFileError(f"Cannot read {shown}: {reason}. Check the path.{mend}")
    if os.path.isdir(path):
        return _under(path, found)
    if not os.path.isabs(path):
        return _Found((), found)
    return _under(os.path.dirname(path if os.path.exists(path) else re.split(r"[*?[]", path)[0]), found)


def _is_swept_up(match: str, pattern: str) -> bool:
    """Whether the path leads through clutter that only a wildcard let in."""
    names = set(re.split(r"[\\/]", match)) - set(re.split(r"[\\/]", pattern))
    return any(map(_CLUTTER.fullmatch, names))


def _files_in(folder: str) -> list[File]:
    if is_parquet_folder(folder):
        return [File(part.file, str(part.file), partition=part.partition) for part in folder_parts(folder)]
    return [File(path, path) for path in _walk(folder, ())]


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in above:  # a link back up the tree
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise FileError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for name in names:
        if not name.startswith((".", "~$")) and not _CLUTTER.fullmatch(name):
            path = os.path.join(folder, name)
            yield from _walk(path, (*above, real)) if os.path.isdir(path) else [path]
