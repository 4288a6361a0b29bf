"""Dividing files among the workers of a cluster, in order and into shares of about equal size."""

import itertools
import math
import os
from collections.abc import Sequence

from embeddings.corpus.sources.finding import File
from embeddings.io.decoding import unicode_form
from embeddings.io.streams import HEAD_BYTES, is_local_file, open_file

Weighed = tuple[File, float]  # a file or a part of one, and about how many bytes it has


def absolute(file: File) -> File:
    """Another process has another working folder."""
    return file._replace(source=os.path.abspath(file.source)) if is_local_file(file.source) else file


def size_of(file: File) -> int:
    return max(1, os.path.getsize(file.source)) if is_local_file(file.source) else 1


def cuts_needed(files: Sequence[File], count: int) -> list[tuple[File, int]]:
    """Each file, and into how many parts to cut it so that none is larger than one of `count` shares."""
    total = sum(map(size_of, files))
    return [(absolute(file), math.ceil(count * size_of(file) / total)) for file in files]


def shares(parts: Sequence[Weighed], count: int) -> list[list[File]]:
    runs = _even_runs([size for _, size in parts], count)
    return [[file for file, _ in parts[start:stop]] for start, stop in runs]


def by_row_groups(file: File, rows: Sequence[int], count: int) -> list[Weighed]:
    """`rows` is the length of each row group of a Parquet file."""
    row_size = size_of(file) / max(1, sum(rows))
    return [(file._replace(row_groups=(a, b)), row_size * sum(rows[a:b])) for a, b in _even_runs(rows, count)]


def has_line_feeds(head: bytes, encoding: str | None) -> bool:
    """Whether each line ends in the one byte that `by_lines` looks for."""
    is_one_byte = "\n".encode(encoding or unicode_form(head)).removeprefix(b"\xef\xbb\xbf") == b"\n"
    return is_one_byte and head.count(b"\r") <= head.count(b"\n") + 1


def by_lines(file: File, count: int) -> list[Weighed]:
    size, cuts = os.path.getsize(file.source), [0]
    with open_file(file.source) as stream:
        for number in range(1, count):
            if (target := size * number // count) > cuts[-1]:
                stream.seek(target - 1)
                while (line := stream.readline(HEAD_BYTES)) and not line.endswith(b"\n"):
                    pass
                if stream.tell() < size:
                    cuts.append(stream.tell())
    return [(file._replace(span=(a, b)), b - a) for a, b in itertools.pairwise([*cuts, size])]


def _even_runs(weights: Sequence[float], count: int) -> list[tuple[int, int]]:
    """Up to `count` ranges of consecutive items, of about equal weight."""
    weights = [max(weight, 1) for weight in weights]
    total, ends = sum(weights), itertools.accumulate(weights)
    runs = [int((end - weight / 2) * count / total) for end, weight in zip(ends, weights, strict=True)]
    starts = [place for place, run in enumerate(runs) if place == 0 or run != runs[place - 1]]
    return list(itertools.pairwise([*starts, len(weights)]))
