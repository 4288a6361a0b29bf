"""Tags for files that are one document. Tags are saved, so they must not show where a user keeps files."""

import collections
import itertools
import os
import re
from collections.abc import Iterator
from typing import IO, Any

from embeddings.io.streams import is_remote, source_name


def tags_of_files(arguments: list[str | IO[Any]], found: list[list[Any]]) -> Iterator[str]:
    """A tag for each file that each argument found, with as few folders' names as tell them all apart."""
    places = list(map(_folder_and_paths, arguments, found))
    folders = {folder for folder, _ in places}
    depth = next(n for n in itertools.count() if len({each[::-1][:n] for each in folders}) == len(folders))
    namesakes = collections.defaultdict[str, dict[object, int]](dict)
    for (folder, paths), sources in zip(places, found, strict=True):
        for path, source in zip(paths, sources, strict=True):
            tag = "/".join([*folder[max(0, len(folder) - depth) :], path.replace(os.sep, "/")])
            # URLs may differ only in their queries, and open files may have no names.
            numbers = namesakes[tag]
            number = numbers.setdefault(source if isinstance(source, str) else id(source), len(numbers) + 1)
            yield tag if number == 1 else f"{tag}#{number}"


def _folder_and_paths(argument: str | IO[Any], paths: list[Any]) -> tuple[tuple[str, ...], list[str]]:
    """The names that lead to the argument's folder, and each file's path from there."""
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
