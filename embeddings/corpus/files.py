"""From paths, folders and globs to the files that they name, and parts of those."""

import glob
import itertools
import os
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from embeddings.errors import FileError, MissingFileError, WrongTypeError
from embeddings.storage.streams import HEAD_BYTES, STANDARD_INPUT, is_local_file, is_remote, open_file

# What systems and programs leave beside the data.
_CLUTTER = frozenset(["thumbs.db", "desktop.ini", "__macosx", "_success", "_metadata", "_common_metadata"])


class File(NamedTuple):
    source: Any  # a path, a URL, "-" or an open file
    label: str  # its tag, where it is one document
    span: tuple[int, int] | None = None  # a range of bytes
    row_groups: tuple[int, int] | None = None  # of a Parquet file
    format: str | None = None  # of a part, whose own first bytes might mislead


def find_files(source: Any) -> list[File]:
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        return list(_expand(source))
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise WrongTypeError(f"Corpus takes paths or a pandas table, not {source!r:.60}.")
    paths = sorted(source, key=str) if isinstance(source, set | frozenset) else source
    return [file for path in paths for file in _expand(path)]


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
        stamps.append((os.path.realpath(file.source), *file[1:], status.st_size, times, opening))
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


def line_spans(path: str, count: int) -> list[tuple[int, int]]:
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


def even_runs(weights: Sequence[float], count: int) -> list[tuple[int, int]]:
    """Up to `count` ranges of consecutive items, of about equal weight."""
    weights = [max(weight, 1) for weight in weights]
    total, ends = sum(weights), itertools.accumulate(weights)
    runs = [int((end - weight / 2) * count / total) for end, weight in zip(ends, weights, strict=True)]
    starts = [place for place, run in enumerate(runs) if place == 0 or run != runs[place - 1]]
    return list(itertools.pairwise([*starts, len(weights)]))


def _expand(source: Any) -> Iterator[File]:
    if hasattr(source, "read"):
        yield File(source, str(getattr(source, "name", "file")))
        return
    if not isinstance(source, str | os.PathLike):
        raise WrongTypeError(
            f"Corpus takes paths, not {source!r:.60}. Pass texts or token lists as Corpus.from_texts(texts)."
        )
    if source == STANDARD_INPUT or is_remote(source):
        yield File(source, str(source).partition("?")[0].rpartition("/")[2])
        return
    path = os.fspath(source) if os.path.lexists(source) else os.path.expanduser(source)
    if os.path.isdir(path):
        found = [File(file, os.path.relpath(file, path).replace(os.sep, "/")) for file in _walk(path, ())]
        reason = "the folder holds no files"
    elif os.path.exists(path):
        found = [File(path, path)]
    elif set("*?[") & set(path) and "\n" not in path and "\0" not in path:
        matches = sorted(glob.glob(path, recursive=True))
        inside = (_walk(match, ()) if os.path.isdir(match) else [match] for match in matches)
        found = [File(file, file) for file in dict.fromkeys(itertools.chain.from_iterable(inside))]
        reason = "no file matches"
    else:
        found, reason = [], "there is no such file"
    if not found:
        mend = " For raw texts rather than paths, use Corpus.from_texts(texts)." if " " in path else ""
        shown = path if len(path) < 300 and path.isprintable() else f"{path!r:.60}"
        raise MissingFileError(f"Cannot read {shown}: {reason}. Check the path.{mend}")
    yield from found


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in above:  # a link back up the tree
        return
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise FileError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for name in names:
        if not name.startswith((".", "~$")) and name.lower() not in _CLUTTER:
            path = os.path.join(folder, name)
            yield from _walk(path, (*above, real)) if os.path.isdir(path) else [path]
