"""The one file format of models, vectors, checkpoints and encoded corpora: see docs/file-format.md."""

import contextlib
import json
import math
import os
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from embeddings._checks import one_of
from embeddings.errors import EmbeddingsError, FileError, FormatError, MissingFileError
from embeddings.storage.atomic import PathLike, atomic_write

FORMAT_VERSION = 1
_ALIGNMENT = 64
_HEADER_LIMIT = 100_000_000  # the safetensors layout's own
_BLOCK_BYTES = 1 << 22
_PADDING = "padding."
_SIGNATURE = b'{"__metadata__":{"format":"embeddings"'
_DTYPES = {"F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8", "U8": "|u1", "U32": "<u4", "U64": "<u8"}
_DTYPE_NAMES = {code: name for name, code in _DTYPES.items()}


class TensorFile(NamedTuple):
    kind: str  # what was saved, such as "Word2Vec"
    metadata: dict[str, Any]
    tensors: dict[str, np.ndarray]


def write_tensors(
    file: PathLike | BinaryIO, kind: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> None:
    """Write to an open binary file, or atomically to a path. `metadata` is anything that JSON can hold."""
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
        "checksums": json.dumps({name: _checksum(array) for name, array in tensors.items()}),
    }
    described["header_checksum"] = _header_checksum(described, layout)
    header = json.dumps({"__metadata__": described, **layout}, separators=(",", ":")).encode()
    header += b" " * (-(8 + len(header)) % _ALIGNMENT)
    if len(header) > _HEADER_LIMIT:
        raise FormatError(f"Cannot save: the settings and history take over {_HEADER_LIMIT:,} bytes.")
    with atomic_write(file) if isinstance(file, str | os.PathLike) else contextlib.nullcontext(file) as out:
        out.write(len(header).to_bytes(8, "little") + header)
        for array in tensors.values():
            for block in _blocks(array):
                out.write(block)
            out.write(bytes(-array.nbytes % _ALIGNMENT))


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
                "embeddings.load() opens any model or vector file."
            )
        data_start, tensors = file.tell(), {}
        for name, checksum in json.loads(described["checksums"]).items():
            tensors[name] = _read_tensor(file, data_start, layout[name], mmap)
            if (mmap is None if verify is None else verify) and _checksum(tensors[name]) != checksum:
                raise _damaged(path, f"the checksum of {name} is wrong")
    return TensorFile(described["kind"], json.loads(described["content"]), tensors)


def read_kind(path: PathLike) -> str:
    with _reading(path) as file:
        return str(_read_header(file, path)[0]["kind"])


def is_tensor_file(path: PathLike) -> bool:
    with _reading(path) as file:
        return file.read(8 + len(_SIGNATURE))[8:] == _SIGNATURE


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
        raise FileError(f"Cannot read {path}: {error.strerror or error}.") from error


def _read_header(file: BinaryIO, path: PathLike) -> tuple[dict[str, str], dict[str, Any]]:
    size, opening = os.fstat(file.fileno()).st_size, file.read(8 + len(_SIGNATURE))
    if opening[8:] != _SIGNATURE:
        if opening[:1] == b"\x80":
            raise FormatError(
                f"{path} looks like a pickle, which is never opened unasked because it can run code. "
                "If it is a gensim model that you trust, use embeddings.from_gensim(path)."
            )
        raise FormatError(
            f"{path} is empty, damaged or not a file that this package saved. "
            "embeddings.load() also opens word2vec, GloVe and fastText files."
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
