"""The one file format of models, vectors, checkpoints and encoded corpora: see docs/file-format.md."""

import functools
import io
import json
import math
import os
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import advice, setting
from embeddings._system import require_memory
from embeddings._types import PathLike, PathOrFile
from embeddings.errors import FormatError, SettingError, StateError
from embeddings.io.magic_bytes import is_own, is_pickle, pickle_refusal, refuse_pointer
from embeddings.io.output import OpenedFile, is_stream, open_output
from embeddings.io.streams import (
    is_local_file,
    open_bytes,
    open_file,
    plain_size,
    reading,
    source_name,
)

FORMAT_VERSION = 3  # which is written; the earlier ones are read too
_ALIGNMENT = 64
_HEADER_LIMIT = 100_000_000  # the safetensors layout's own
_BLOCK_BYTES = 1 << 19  # a copy of this size is still in the cache when it is summed and written
_PADDING = "padding."
_OPENING_BYTES = 64
_DTYPES = {"F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8", "U8": "|u1", "U32": "<u4", "U64": "<u8"}
_DTYPES |= {"F16": "<f2", "I8": "|i1"}  # from version 2
_DTYPES |= {"U16": "<u2"}  # from version 3
_DTYPE_NAMES = {code: name for name, code in _DTYPES.items()}


class TensorFile(NamedTuple):
    kind: str  # what was saved, such as "Word2Vec"
    metadata: dict[str, Any]
    tensors: dict[str, np.ndarray]


class _Unverified(dict[str, np.ndarray]):
    """Tensors that were read without testing their checksums."""

    def __init__(self, tensors: Mapping[str, np.ndarray], verify: Callable[[], None]) -> None:
        super().__init__(tensors)
        self.verify = verify


# Writing


def save_kind(
    target: PathLike | BinaryIO,
    kind: str,
    metadata: Mapping[str, object],
    tensors: Mapping[str, np.ndarray],
    *,
    private: bool = False,
    opened: OpenedFile | None = None,
) -> None:
    """Write one file, whole or not at all, compressed as its suffix says. The tensors may be in training."""

    def write(arrays: Mapping[str, np.ndarray]) -> None:
        with open_output(target, private=private, opened=opened) as out:
            write_tensors(out, kind, metadata, arrays)

    try:
        write(tensors)
    except StateError:  # they changed after their checksums had gone into a compressor
        if not isinstance(target, str | os.PathLike) or is_stream(target):
            raise
        write({name: np.array(array) for name, array in tensors.items()})


def opened_file(source: PathOrFile) -> OpenedFile | None:
    """For `save_kind`. Ask before the source is read, so that no later version is taken for the one read."""
    path = source_name(source)
    return OpenedFile(path) if is_local_file(path) else None


def write_tensors(
    out: BinaryIO, kind: str, metadata: Mapping[str, object], tensors: Mapping[str, np.ndarray]
) -> None:
    """`metadata` is anything that JSON can hold.

    Training may change the tensors meanwhile, so the checksums are those of the very bytes written. Where
    the header cannot be written last, a change is a StateError, and the file is left unfinished.
    """
    layout, offset = {}, 0
    for name, array in tensors.items():
        layout[name] = _entry(_DTYPE_NAMES[array.dtype.str], array.shape, offset, array.nbytes)
        offset += array.nbytes
        # The layout allows no holes, so the gap up to the next aligned address is a tensor too.
        if gap := -offset % _ALIGNMENT:
            layout[_PADDING + name] = _entry("U8", (gap,), offset, gap)
            offset += gap
    described = {
        "format": "embeddings",
        "version": str(FORMAT_VERSION),
        "kind": kind,
        "content": json.dumps(metadata),
    }

    def header(checksums: dict[str, int]) -> bytes:
        """Its length does not depend on the checksums, which have up to 10 digits."""
        summed = described | {"checksums": json.dumps(checksums)}
        summed["header_checksum"] = own = _header_checksum(summed, layout)
        spare = sum(10 - len(str(checksum)) for checksum in (own, *checksums.values()))
        return _packed({"__metadata__": summed, **layout}, spare)

    start = out.tell() if _can_go_back(out) else None
    stated = _checksums(tensors) if start is None else dict.fromkeys(tensors, 0)
    out.write(header(stated))
    written = dict.fromkeys(tensors, 0)
    for name, array in tensors.items():
        for block in map(bytes, _blocks(array)):
            written[name] = zlib.crc32(block, written[name])
            out.write(block)
        if start is None and written[name] != stated[name]:
            raise StateError(
                f"{name} changed while it was written to a stream, so what was written will not load. "
                "Save to a path, or when training has ended."
            )
        out.write(bytes(-array.nbytes % _ALIGNMENT))
    if start is not None:
        end = out.tell()
        out.seek(start)
        out.write(header(written))
        out.seek(end)


def write_stacked(out: BinaryIO, name: str, parts: Sequence[np.ndarray]) -> None:
    """A safetensors file for other programs: one float32 matrix of all the parts' rows."""
    shape = sum(map(len, parts)), parts[0].shape[1]
    out.write(_packed({name: _entry("F32", shape, 0, 4 * math.prod(shape))}))
    for part in parts:
        step = max(1, _BLOCK_BYTES // (4 * shape[1]))
        out.writelines(part[row : row + step].astype("<f4").tobytes() for row in range(0, len(part), step))


def _packed(header: dict[str, Any], spare: int = 0) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode() + b" " * spare
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    if len(text) > _HEADER_LIMIT:
        raise FormatError(f"Cannot save: the settings and history take over {_HEADER_LIMIT:,} bytes.")
    return len(text).to_bytes(8, "little") + text


def _can_go_back(out: BinaryIO) -> bool:
    """`seekable()` does not tell: compressors claim it, and so do files that only append."""
    if isinstance(out, io.BufferedWriter | io.BufferedRandom) and isinstance(out.raw, io.FileIO):
        return "a" not in out.mode and is_local_file(out.name)
    return isinstance(out, io.BytesIO)


def _entry(dtype: str, shape: tuple[int, ...], offset: int, length: int) -> dict[str, Any]:
    return {"dtype": dtype, "shape": list(shape), "data_offsets": [offset, offset + length]}


# Reading


def open_kind(
    source: PathOrFile, kinds: Collection[str] | None, mmap: str | None = None, verify: bool | None = None
) -> TensorFile:
    """Read a file of one of `kinds` in one pass, and no further than its checked header declares.

    Tensors are checksummed unless mapped, or as `verify` says.
    """
    one_of("mmap", mmap, (None, "r", "c"))
    name, size = source_name(source), plain_size(source)
    with reading(name), open_bytes(source) if size is None else open(name, "rb") as file:
        if size is None:
            refuse_mapping(name, mmap)
        opening = file.read(_OPENING_BYTES)
        start = _header_end(name, opening)
        described, layout = _parse_header(name, opening + file.read(start - len(opening)))
        if kinds is not None and described["kind"] not in kinds:
            raise FormatError(
                f"{name} holds a {described['kind']}, not a {' or '.join(kinds)}. "
                + advice("embeddings.load() opens any model or vector file.", "Name another file.")
            )
        _check_length(name, size, start, layout)
        stated = json.loads(described["checksums"])
        if mmap:
            tensors = {key: _map_tensor(file, start, layout[key], mmap) for key in stated}
        else:
            tensors = {key: array for key, array in _read_in_turn(file, name, layout) if key in stated}
        if verify or (verify is None and not mmap):
            _verify(name, _checksums(tensors), stated)
        elif size is None:  # its bytes cannot be had again
            tensors = _Unverified(tensors, functools.partial(_verify, name, _checksums(tensors), stated))
        else:  # the tensors may be edited by then, and the path may name another file: so a map of its own
            data = np.memmap(file, np.uint8, "r")[start:]
            stored = {key: data[slice(*layout[key]["data_offsets"])] for key in stated}
            tensors = _Unverified(tensors, functools.partial(_verify_once, name, stored, stated))
    return TensorFile(described["kind"], json.loads(described["content"]), tensors)


def pending_check(tensors: Mapping[str, np.ndarray]) -> Callable[[], None] | None:
    """The test of the whole file's checksums, if reading put it off. Once passed, it takes no time.

    Whoever keeps the tensors calls it before anything made from them is written, pickled or handed on,
    where the damage could no longer be told.
    """
    return tensors.verify if isinstance(tensors, _Unverified) else None


def refuse_mapping(name: str, mmap: str | None) -> None:
    if mmap is not None:
        raise SettingError(
            f"{name} cannot be mapped: only this package's own uncompressed, local files can. "
            f"Load it without {setting('mmap')}, save it, and map that file."
        )


def peek_kind(name: str, peek: Callable[[int], bytes]) -> str:
    """What a file holds, by its checked header. `peek(n)` gives its first n bytes."""
    return _parse_header(name, peek(_header_end(name, peek(_OPENING_BYTES))))[0]["kind"]


def is_tensor_file(path: PathLike) -> bool:
    with open_file(path) as file:
        return is_own(file.read(_OPENING_BYTES))


def _header_end(name: str, opening: bytes) -> int:
    if not is_own(opening):
        refuse_pointer(name, opening)
        if is_pickle(opening):
            raise pickle_refusal(name)
        raise FormatError(
            f"{name} is empty, damaged or not a file that this package saved. "
            + advice("embeddings.load() also opens word2vec, GloVe and fastText files.", "Check the path.")
        )
    length = int.from_bytes(opening[:8], "little")
    if not _OPENING_BYTES <= length <= _HEADER_LIMIT:
        raise _damaged(name, f"its header claims {length:,} bytes, and the limit is {_HEADER_LIMIT:,}")
    return 8 + length


def _parse_header(name: str, header: bytes) -> tuple[dict[str, str], dict[str, Any]]:
    """The metadata, and each tensor's entry."""
    if len(header) < _header_end(name, header):
        raise _damaged(name, "it is cut short within its header")
    try:
        layout = json.loads(header[8:])
        described = layout.pop("__metadata__")
        version, stated = int(described["version"]), described.pop("header_checksum")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise _damaged(name, "its header cannot be parsed") from error
    if version > FORMAT_VERSION:
        raise FormatError(
            f"{name} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade the package."
        )
    if stated != _header_checksum(described, layout):
        raise _damaged(name, "the checksum of its header is wrong")
    for key, entry in layout.items():
        start, stop = entry["data_offsets"]
        if stop - start != math.prod(entry["shape"]) * np.dtype(_DTYPES[entry["dtype"]]).itemsize:
            raise _damaged(name, f"the shape of {key} does not match its length")
    return described, layout


def _check_length(name: str, size: int | None, start: int, layout: dict[str, Any]) -> None:
    """`size` is known only of a plain file. Any other has to fit in memory."""
    end = start + max((entry["data_offsets"][1] for entry in layout.values()), default=0)
    if size is None:
        require_memory(end, f"The tables of {name}", "An uncompressed, local file can be mapped instead.")
    elif size != end:
        fault = "is cut short" if size < end else "is too long"
        raise _damaged(name, f"it {fault}, with {size:,} bytes where the header promises {end:,}")


def _read_in_turn(
    file: io.BufferedReader, name: str, layout: dict[str, Any]
) -> Iterator[tuple[str, np.ndarray]]:
    """The layout has no holes, so this never needs to seek."""
    for key, entry in sorted(layout.items(), key=lambda item: item[1]["data_offsets"]):
        array = np.empty(entry["shape"], _DTYPES[entry["dtype"]])
        if file.readinto(array.reshape(-1).view(np.uint8).data) < array.nbytes:
            raise _damaged(name, f"it is cut short within {key}")
        yield key, array
    if file.read(1):
        raise _damaged(name, "it is too long, and goes on after its last tensor")


def _map_tensor(file: IO[bytes], data_start: int, entry: dict[str, Any], mmap: Any) -> np.ndarray:
    dtype, shape = _DTYPES[entry["dtype"]], tuple(entry["shape"])
    if not math.prod(shape):  # a map cannot be empty
        return np.empty(shape, dtype)
    return np.memmap(file, dtype, mmap, data_start + entry["data_offsets"][0], shape)


def _verify(name: str, found: Mapping[str, int], stated: Mapping[str, int]) -> None:
    for key, checksum in found.items():
        if checksum != stated[key]:
            raise _damaged(name, f"the checksum of {key} is wrong")


def _verify_once(name: str, stored: dict[str, np.ndarray], stated: Mapping[str, int]) -> None:
    _verify(name, _checksums(stored.copy()), stated)
    stored.clear()  # which also lets go of the file


def _damaged(name: str, reason: str) -> FormatError:
    return FormatError(f"{name} is damaged: {reason}. Copy or save it again.")


# Checksums


def _blocks(array: np.ndarray) -> Iterator[memoryview]:
    """The array's bytes in C order, copying only a block at a time of a strided view."""
    if array.size:
        array = np.atleast_1d(array)
        rows = max(1, _BLOCK_BYTES * len(array) // array.nbytes)
        for start in range(0, len(array), rows):
            yield np.ascontiguousarray(array[start : start + rows]).reshape(-1).view(np.uint8).data


def _checksums(tensors: Mapping[str, np.ndarray]) -> dict[str, int]:
    checksums = dict.fromkeys(tensors, 0)
    for name, array in tensors.items():
        for block in _blocks(array):
            checksums[name] = zlib.crc32(block, checksums[name])
    return checksums


def _header_checksum(described: dict[str, str], layout: dict[str, Any]) -> str:
    return str(zlib.crc32(json.dumps([described, layout], sort_keys=True).encode()))
