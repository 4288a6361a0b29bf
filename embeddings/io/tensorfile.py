"""The one file format of models, vectors, checkpoints and encoded corpora: see docs/file-format.md."""

import contextlib
import functools
import io
import json
import math
import os
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from embeddings._checks import one_of
from embeddings._messages import advice
from embeddings._types import PathLike
from embeddings.errors import EmbeddingsError, FileError, FormatError, MissingFileError, StateError
from embeddings.io.magic_bytes import is_own, is_pickle, pickle_refusal, refuse_pointer
from embeddings.io.streams import is_local_file

FORMAT_VERSION = 3  # which is written; the earlier ones are read too
_ALIGNMENT = 64
_HEADER_LIMIT = 100_000_000  # the safetensors layout's own
_BLOCK_BYTES = 1 << 19  # a copy of this size is still in the cache when it is summed and written
_PADDING = "padding."
_OPENING_BYTES = 64
_DTYPES = {"F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8", "U8": "|u1", "U32": "<u4", "U64": "<u8"}
_DTYPES |= {"F16": "<f2", "I8": "|i1"}  # from version 2
_DTYPE_NAMES = {code: name for name, code in _DTYPES.items()}


class TensorFile(NamedTuple):
    kind: str  # what was saved, such as "Word2Vec"
    metadata: dict[str, Any]
    tensors: dict[str, np.ndarray]


class _Unverified(dict[str, np.ndarray]):
    """Tensors that were read without testing their checksums."""

    verify: Callable[[], None]


def pending_check(tensors: Mapping[str, np.ndarray]) -> Callable[[], None] | None:
    """The test of the whole file's checksums, if `read_tensors` put it off. Once passed, it takes no time.

    Whoever keeps the tensors calls it before anything made from them is written, pickled or handed on,
    where the damage could no longer be told.
    """
    return tensors.verify if isinstance(tensors, _Unverified) else None


def write_tensors(
    out: BinaryIO, kind: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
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
    stated = {name: _checksum(array) if start is None else 0 for name, array in tensors.items()}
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


def read_tensors(
    path: PathLike, kinds: Collection[str] | None = None, mmap: str | None = None, verify: bool | None = None
) -> TensorFile:
    """Read a file of one of `kinds`. Tensors are checksummed unless mapped, or as `verify` says."""
    one_of("mmap", mmap, (None, "r", "c"))
    with _reading(path) as file:
        described, layout = _read_header(file, path)
        if kinds is not None and described["kind"] not in kinds:
            raise FormatError(
                f"{path} holds a {described['kind']}, not a {' or '.join(kinds)}. "
                + advice("embeddings.load() opens any model or vector file.", "Name another file.")
            )
        data_start, checksums = file.tell(), json.loads(described["checksums"])
        tensors = {name: _read_tensor(file, data_start, layout[name], mmap) for name in checksums}
        if mmap is None if verify is None else verify:
            _verify(path, tensors, checksums)
        else:
            # The tensors may be edited by then, and the path may name another file: so a map of its own.
            data = np.memmap(file, np.uint8, "r")[data_start:]
            stored = {name: data[slice(*layout[name]["data_offsets"])] for name in checksums}
            tensors = _Unverified(tensors)
            tensors.verify = functools.partial(_verify_once, path, stored, checksums)
    return TensorFile(described["kind"], json.loads(described["content"]), tensors)


def read_kind(path: PathLike) -> str:
    with _reading(path) as file:
        return str(_read_header(file, path)[0]["kind"])


def is_tensor_file(path: PathLike) -> bool:
    with _reading(path) as file:
        return is_own(file.read(_OPENING_BYTES))


@contextlib.contextmanager
def _reading(path: PathLike) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            yield file
    except EmbeddingsError:
        raise
    except FileNotFoundError as error:
        raise MissingFileError(f"Cannot read {path}: there is no such file. Check the path.") from error
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror or error}. Name a readable file.") from error


def _read_header(file: BinaryIO, path: PathLike) -> tuple[dict[str, str], dict[str, Any]]:
    size, opening = os.fstat(file.fileno()).st_size, file.read(_OPENING_BYTES)
    if not is_own(opening):
        refuse_pointer(path, opening)
        if is_pickle(opening):
            raise pickle_refusal(path)
        raise FormatError(
            f"{path} is empty, damaged or not a file that this package saved. "
            + advice("embeddings.load() also opens word2vec, GloVe and fastText files.", "Check the path.")
        )
    length = int.from_bytes(opening[:8], "little")
    if length > min(size - 8, _HEADER_LIMIT):
        raise _damaged(path, "it is cut short within its header")
    file.seek(8)
    try:
        layout = json.loads(file.read(length))
        described = layout.pop("__metadata__")
        version, stated = int(described["version"]), described.pop("header_checksum")
        expected = 8 + length + max((entry["data_offsets"][1] for entry in layout.values()), default=0)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise _damaged(path, "its header cannot be parsed") from error
    if version > FORMAT_VERSION:
        raise FormatError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade the package."
        )
    if stated != _header_checksum(described, layout):
        raise _damaged(path, "the checksum of its header is wrong")
    if size != expected:
        fault = "is cut short" if size < expected else "is too long"
        raise _damaged(path, f"it {fault}, with {size:,} bytes where the header promises {expected:,}")
    for name, entry in layout.items():
        start, stop = entry["data_offsets"]
        if stop - start != math.prod(entry["shape"]) * np.dtype(_DTYPES[entry["dtype"]]).itemsize:
            raise _damaged(path, f"the shape of {name} does not match its length")
    return described, layout


def _read_tensor(file: BinaryIO, data_start: int, entry: dict[str, Any], mmap: Any) -> np.ndarray:
    dtype, shape = _DTYPES[entry["dtype"]], tuple(entry["shape"])
    start = data_start + entry["data_offsets"][0]
    if mmap and math.prod(shape):
        return np.memmap(file, dtype, mmap, start, shape)
    file.seek(start)
    return np.fromfile(file, dtype, math.prod(shape)).reshape(shape)


def _verify(path: PathLike, tensors: Mapping[str, np.ndarray], checksums: Mapping[str, int]) -> None:
    for name, array in tensors.items():
        if _checksum(array) != checksums[name]:
            raise _damaged(path, f"the checksum of {name} is wrong")


def _verify_once(path: PathLike, stored: dict[str, np.ndarray], checksums: Mapping[str, int]) -> None:
    _verify(path, stored.copy(), checksums)
    stored.clear()  # which also lets go of the file


def _packed(header: dict[str, Any], spare: int = 0) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode() + b" " * spare
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    if len(text) > _HEADER_LIMIT:
        raise FormatError(f"Cannot save: the settings and history take over {_HEADER_LIMIT:,} bytes.")
    return len(text).to_bytes(8, "little") + text


def _can_go_back(out: Any) -> bool:
    """`seekable()` does not tell: compressors claim it, and so do files that only append."""
    if isinstance(out, io.BufferedWriter | io.BufferedRandom) and isinstance(out.raw, io.FileIO):
        return "a" not in out.mode and is_local_file(out.name)
    return isinstance(out, io.BytesIO)


def _entry(dtype: str, shape: tuple[int, ...], offset: int, length: int) -> dict[str, Any]:
    return {"dtype": dtype, "shape": list(shape), "data_offsets": [offset, offset + length]}


def _blocks(array: np.ndarray) -> Iterator[memoryview]:
    """The array's bytes in C order, copying only a block at a time of a strided view."""
    if array.size:
        array = np.atleast_1d(array)
        rows = max(1, _BLOCK_BYTES * len(array) // array.nbytes)
        for start in range(0, len(array), rows):
            yield np.ascontiguousarray(array[start : start + rows]).reshape(-1).view(np.uint8).data


def _checksum(array: np.ndarray) -> int:
    checksum = 0
    for block in _blocks(array):
        checksum = zlib.crc32(block, checksum)
    return checksum


def _header_checksum(described: dict[str, str], layout: dict[str, Any]) -> str:
    return str(zlib.crc32(json.dumps([described, layout], sort_keys=True).encode()))


def _damaged(path: PathLike, reason: str) -> FormatError:
    return FormatError(f"{path} is damaged: {reason}. Copy or save it again.")
