"""Finding the files that a path, a folder, a glob, a URL or an open file stands for, and their tags."""

import collections
import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

from embeddings._messages import advice
from embeddings.errors import FileError, MissingFileError, WrongTypeError
from embeddings.io.streams import STANDARD_INPUT, is_remote, source_name
from embeddings.io.tables.parquet_table import Partition, folder_parts, is_parquet_folder

# What systems and programs leave beside the data.
_CLUTTER = re.compile(
    r"thumbs\.db|desktop\.ini|__macosx|_(success|(common_|spark_)?metadata|temporary|(committed|started)_\w+)",
    re.IGNORECASE,
)
_Argument = str | IO[Any]  # of Corpus, once it is checked


class File(NamedTuple):
    source: Any  # a path, a URL, "-" or an open file
    tag: str = ""  # where it is one document
    span: tuple[int, int] | None = None  # a range of bytes
    row_groups: tuple[int, int] | None = None  # of a Parquet file
    format: str | None = None  # of a part, whose own first bytes might mislead
    partition: Partition = ()  # of a file in a folder of Parquet
    start: int | None = 0  # where an open file stood when it was given; None if it cannot go back there

    @property
    def is_one_shot(self) -> bool:
        return is_read_once(self.source) if isinstance(self.source, str | os.PathLike) else self.start is None

    def at_start(self) -> Any:
        """The source, ready for another pass."""
        if not isinstance(self.source, str | os.PathLike) and self.start is not None:
            self.source.seek(self.start)
        return self.source


def find_files(given: object) -> list[File]:
    if isinstance(given, str | os.PathLike) or hasattr(given, "read"):
        given = [given]
    if not isinstance(given, Iterable) or isinstance(given, bytes):
        raise WrongTypeError(f"Corpus takes paths or a pandas table, not {given!r:.60}.")
    arguments = list(map(_checked, sorted(given, key=str) if isinstance(given, set | frozenset) else given))
    found = list(map(_expand, arguments))
    return list(_tagged(arguments, found))


def is_read_once(path: str | os.PathLike[str]) -> bool:
    """Standard input, a pipe or a device."""
    return path == STANDARD_INPUT or (os.path.exists(path) and not os.path.isfile(path))


def position_of(source: Any) -> int | None:
    """Where an open file stands. None for a pipe, and for a text file that `next` has read from."""
    try:
        return source.tell() if source.seekable() else None
    except (AttributeError, OSError):
        return None


def _checked(argument: Any) -> _Argument:
    if hasattr(argument, "read"):
        return argument
    if not isinstance(argument, str | os.PathLike):
        raise WrongTypeError(
            f"Corpus takes paths, not {argument!r:.60}. "
            "Pass texts or token lists as Corpus.from_texts(texts)."
        )
    return os.fspath(argument) if os.path.lexists(argument) else os.path.expanduser(argument)


def _expand(path: _Argument) -> list[File]:
    if not isinstance(path, str):
        return [File(path, start=position_of(path))]
    if path == STANDARD_INPUT or is_remote(path):
        return [File(path)]
    if os.path.exists(path):
        found, reason = _files_at(path), "the folder holds no files"
    elif set("*?[") & set(path) and "\n" not in path and "\0" not in path:
        matches = [each for each in sorted(glob.glob(path, recursive=True)) if not _is_swept_up(each, path)]
        found = list({file.source: file for match in matches for file in _files_at(match)}.values())
        reason = "no file matches"
    else:
        found, reason = [], "there is no such file"
    if not found:
        hint = advice(" For raw texts rather than paths, use Corpus.from_texts(texts).", "")
        shown = path if len(path) < 300 and path.isprintable() else f"{path!r:.60}"
        raise MissingFileError(f"Cannot read {shown}: {reason}. Check the path.{hint if ' ' in path else ''}")
    return found


def _is_swept_up(match: str, pattern: str) -> bool:
    """Whether the path leads through clutter that only a wildcard let in."""
    names = set(re.split(r"[\\/]", match)) - set(re.split(r"[\\/]", pattern))
    return any(map(_CLUTTER.fullmatch, names))


def _files_at(path: str) -> list[File]:
    if os.path.isdir(path) and is_parquet_folder(path):
        return [File(part.file, partition=part.partition) for part in folder_parts(path)]
    return list(map(File, _walk(path, ())))


def _walk(path: str, above: tuple[str, ...]) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
    elif (real := os.path.realpath(path)) not in above:  # else it is a link back up the tree
        try:
            names = sorted(os.listdir(path))
        except OSError as error:
            raise FileError(f"Cannot read the folder {path}: {error.strerror}.") from error
        for name in names:
            if not name.startswith((".", "~$")) and not _CLUTTER.fullmatch(name):
                yield from _walk(os.path.join(path, name), (*above, real))


def _tagged(arguments: list[_Argument], found: list[list[File]]) -> Iterator[File]:
    """Tags are saved, so they show only as few folders' names as tell all the files apart."""
    places = list(map(_folder_and_paths, arguments, found))
    folders = {folder for folder, _ in places}
    depth = next(n for n in itertools.count() if len({each[::-1][:n] for each in folders}) == len(folders))
    namesakes = collections.defaultdict[str, dict[object, int]](dict)
    for (folder, paths), files in zip(places, found, strict=True):
        for path, file in zip(paths, files, strict=True):
            tag = "/".join([*folder[max(0, len(folder) - depth) :], path.replace(os.sep, "/")])
            # URLs may differ only in their queries, and open files may have no names.
            numbers, source = namesakes[tag], file.source
            number = numbers.setdefault(source if isinstance(source, str) else id(source), len(numbers) + 1)
            yield file._replace(tag=tag if number == 1 else f"{tag}#{number}")


def _folder_and_paths(argument: _Argument, files: list[File]) -> tuple[tuple[str, ...], list[str]]:
    """The names that lead to the argument's folder, and each file's path from there."""
    paths = [file.source for file in files]
    if not isinstance(argument, str):
        argument = source_name(argument) if hasattr(argument, "name") else "file"
        paths = [argument]
    if is_remote(argument):
        *names, name = filter(None, source_name(argument).split("/"))
        return tuple(names), [name]
    if os.path.isdir(argument):
        folder = argument
    elif os.path.isabs(argument):
        folder = os.path.dirname(argument if paths == [argument] else re.split(r"[*?[]", argument)[0])
    else:
        return (), paths  # a relative path is its own tag
    names = list(filter(None, os.path.abspath(folder).split(os.sep)))
    return tuple(names), [os.path.relpath(path, folder) for path in paths]
