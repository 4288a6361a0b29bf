"""fastText's .bin file: settings, a dictionary, and the input and output matrices."""

import struct
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from embeddings._messages import advice, warn
from embeddings._system import require_memory
from embeddings.errors import FormatError, InputError
from embeddings.io.magic_bytes import FASTTEXT_MAGIC, refuse_pointer
from embeddings.io.vector_files.vector_input import (
    BLOCK_BYTES,
    LARGEST_SIZE,
    KeyCodec,
    VectorInput,
    cut_short,
    encoding_advice,
    first_bad_row,
)

HIERARCHICAL_SOFTMAX, NEGATIVE_SAMPLING, SOFTMAX, ONE_VS_ALL = 1, 2, 3, 4
LOSS_NAMES = {HIERARCHICAL_SOFTMAX: "hs", NEGATIVE_SAMPLING: "ns", SOFTMAX: "softmax", ONE_VS_ALL: "ova"}
CBOW, SKIPGRAM, SUPERVISED = 1, 2, 3

_VERSION = 12
_SETTINGS = struct.Struct("<12id")
_ENTRY = struct.Struct("<qb")


class FastTextSettings(NamedTuple):
    """In the file's order."""

    size: int
    window: int
    epochs: int
    min_count: int
    negative: int
    word_ngrams: int
    loss: int
    model: int
    bucket: int
    min_n: int
    max_n: int
    lr_update_rate: int
    sample: float


class FastTextHead(NamedTuple):
    """All that comes before the input matrix."""

    settings: FastTextSettings
    entries: list[bytes]  # the words, and then the labels
    counts: np.ndarray
    word_count: int
    token_count: int
    kept: np.ndarray | None = None  # after pruning: each bucket that is left, and its row past the words'
    is_quantized: bool = False
    version: int = _VERSION

    @property
    def label_count(self) -> int:
        return len(self.entries) - self.word_count


class FastTextFile(NamedTuple):
    settings: FastTextSettings
    words: list[str]
    counts: np.ndarray
    token_count: int
    word_rows: np.ndarray
    ngram_rows: np.ndarray
    output_rows: np.ndarray | None  # None where they were not asked for
    version: int = _VERSION  # 0 for the files that open with no magic number


class UnsupportedError(FormatError, NotImplementedError):
    """gensim's programs catch the built-in."""


def peek_settings(file: VectorInput) -> FastTextSettings | None:
    """The settings, if this is a fastText file. Those from before 2017 open with no magic number."""
    opening = file.peek(8 + _SETTINGS.size).ljust(8 + _SETTINGS.size, b"\0")
    has_magic = opening.startswith(FASTTEXT_MAGIC)
    settings = FastTextSettings(*_SETTINGS.unpack_from(opening, 8 * has_magic))
    is_sane = 0 < settings.size <= LARGEST_SIZE and 1 <= settings.loss <= 4 and 1 <= settings.model <= 3
    if is_sane and min(settings.bucket, settings.min_n, settings.max_n) >= 0:
        return settings
    if has_magic:
        raise cut_short(file.name, "its settings make no sense")
    return None


def read_head(file: VectorInput) -> FastTextHead:
    if (settings := peek_settings(file)) is None:
        refuse_pointer(file.name, file.peek(64))
        raise FormatError(
            f"{file.name} is not a fastText .bin file. embeddings.load() opens the other formats."
        )
    version = unpack(file, "<4xi")[0] if file.peek(4) == FASTTEXT_MAGIC else 0
    if version > _VERSION:
        raise UnsupportedError(
            f"{file.name} has version {version} of fastText's format; up to {_VERSION} are known."
        )
    if version < _VERSION and settings.model == SUPERVISED:  # these had no character n-grams yet
        settings = settings._replace(max_n=0)
    file.read(_SETTINGS.size)
    entry_count, word_count, _, token_count = unpack(file, "<3iq")
    kept_count = unpack(file, "<q")[0] if version else -1
    if not 0 <= word_count <= entry_count:
        raise cut_short(file.name, f"it claims {word_count:,} words among {entry_count:,} words and labels")
    if kept_count > settings.bucket:
        raise cut_short(file.name, f"it claims to keep {kept_count:,} of {settings.bucket:,} buckets")
    entries, counts = _read_dictionary(file, entry_count, word_count)
    kept = read_array(file, (kept_count, 2), "<i4") if kept_count >= 0 else None
    is_quantized = bool(version) and unpack(file, "?")[0]
    return FastTextHead(settings, entries, counts, word_count, token_count, kept, is_quantized, version)


def read_fasttext(
    file: VectorInput, encoding: str, with_output: bool, head: FastTextHead | None = None
) -> FastTextFile:
    """`head` is for a file that has been read that far."""
    codec, head = KeyCodec(encoding, "surrogateescape"), head or read_head(file)
    settings, word_count = head.settings, head.word_count
    if head.is_quantized or (head.kept is not None and len(head.kept)):
        raise UnsupportedError(
            f"{file.name} is a quantized fastText model (.ftz). For its vectors, use the .bin that it was "
            "made from. To classify with it, use "
            + advice("embeddings.fasttext.load_model().", "`embeddings score`.")
        )
    words = _decoded(head.entries, codec, file.name)[:word_count]
    if (shape := unpack(file, "<2q")) != (word_count + settings.bucket, settings.size):
        raise wrong_shape(file, "input", shape)
    word_rows = read_array(file, (word_count, settings.size), "<f4")
    ngram_rows = read_array(file, (settings.bucket, settings.size), "<f4")
    shape = unpack(file, "<x2q" if head.version else "<2q")
    if shape[1] != settings.size or not 0 <= shape[0] <= len(head.entries):
        raise wrong_shape(file, "output", shape)
    output_rows = read_array(file, shape, "<f4") if with_output else None
    if not with_output:  # a file that is cut short is refused all the same
        for left in range(4 * shape[0] * shape[1], 0, -BLOCK_BYTES):
            _take(file, min(left, BLOCK_BYTES))
    counts = head.counts[:word_count]
    return FastTextFile(
        settings, words, counts, head.token_count, word_rows, ngram_rows, output_rows, head.version
    )


def write_fasttext(out: BinaryIO, model: FastTextFile, encoding: str) -> None:
    KeyCodec(encoding)
    entries = []
    for word in model.words:
        try:
            entries.append(word.encode(encoding, "surrogateescape"))
        except UnicodeEncodeError:
            raise InputError(f"The word {word!r:.60} cannot be written in {encoding}. Use UTF-8.") from None
    write_head(out, FastTextHead(model.settings, entries, model.counts, len(entries), model.token_count))
    assert model.output_rows is not None
    write_dense(out, model.word_rows, model.ngram_rows)
    out.write(struct.pack("?", False))  # the output matrix is not quantized
    write_dense(out, model.output_rows)


def write_head(out: BinaryIO, head: FastTextHead) -> None:
    out.write(FASTTEXT_MAGIC + struct.pack("<i", _VERSION) + _SETTINGS.pack(*head.settings))
    sizes = len(head.entries), head.word_count, head.label_count
    out.write(struct.pack("<3i2q", *sizes, head.token_count, -1 if head.kept is None else len(head.kept)))
    for number, (entry, count) in enumerate(zip(head.entries, head.counts.tolist(), strict=True)):
        out.write(entry + b"\0" + _ENTRY.pack(count, number >= head.word_count))
    if head.kept is not None:
        write_array(out, head.kept, "<i4")
    out.write(struct.pack("?", head.is_quantized))


def write_dense(out: BinaryIO, *parts: np.ndarray) -> None:
    """One matrix, of the parts' rows."""
    out.write(struct.pack("<2q", sum(map(len, parts)), parts[0].shape[1]))
    for part in parts:
        write_array(out, part, "<f4")


def write_array(out: BinaryIO, array: np.ndarray, dtype: str) -> None:
    step = max(1, BLOCK_BYTES // array.shape[1])
    for start in range(0, len(array), step):
        out.write(np.asarray(array[start : start + step], dtype).tobytes())


def unpack(file: VectorInput, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, _take(file, struct.calcsize(layout)))


def read_array(
    file: VectorInput, shape: tuple[int, ...], dtype: str, allocate: Callable[..., np.ndarray] | None = None
) -> np.ndarray:
    """A matrix of finite numbers. `allocate` takes its numbers of rows and of columns."""
    stored, (count, size) = np.dtype(dtype), shape
    needed = stored.itemsize * count * size
    if needed > (file.size or np.inf):
        raise cut_short(file.name, f"it has {file.size:,} bytes, and claims a matrix of {needed:,}")
    require_memory(needed, f"A matrix of {file.name}", "Its .vec or .ftz file, if it has one, is smaller.")
    rows = allocate(count, size) if allocate else np.empty(shape, stored.newbyteorder("="))
    step = max(1, BLOCK_BYTES // (stored.itemsize * size))
    for start in range(0, count, step):
        block = rows[start : start + step]
        block[:] = np.frombuffer(_take(file, block.nbytes), stored).reshape(block.shape)
        if first_bad_row(block) is not None:
            raise cut_short(file.name, "a matrix holds NaN or infinity")
    return rows


def wrong_shape(file: VectorInput, matrix: str, shape: tuple[int, ...]) -> FormatError:
    return cut_short(file.name, f"its {matrix} matrix has shape {shape}, which does not fit its settings")


def _take(file: VectorInput, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise cut_short(file.name, "it ends before its last matrix does")
    return data


def _read_dictionary(file: VectorInput, total: int, word_count: int) -> tuple[list[bytes], np.ndarray]:
    entries: list[bytes] = []
    records = bytearray()
    while len(entries) < total:
        data, at = file.peek(BLOCK_BYTES), 0
        for _ in range(total - len(entries)):
            if not 0 <= (end := data.find(b"\0", at)) < len(data) - _ENTRY.size:
                break
            entries.append(data[at:end])
            at = end + 1 + _ENTRY.size
            records += data[end + 1 : at]
        if not at:
            raise cut_short(file.name, f"its dictionary ends after {len(entries):,} of {total:,} words")
        file.read(at)
    fields = np.frombuffer(records, [("count", "<i8"), ("is_label", "i1")])
    if len(set(entries)) < total or np.any(fields["count"] < 0):
        raise cut_short(file.name, "its dictionary repeats a word or has a negative count")
    if not np.array_equal(fields["is_label"], np.arange(total) >= word_count):
        raise cut_short(file.name, "its dictionary does not have its words before its labels")
    return entries, fields["count"].astype(np.int64)


def _decoded(entries: list[bytes], codec: KeyCodec, name: str) -> list[str]:
    words = [codec.decode(entry, name) for entry in entries]
    if len(set(words)) < len(words):
        raise cut_short(name, f"its dictionary repeats a word when read as {codec.encoding}")
    try:
        "".join(words).encode()
    except UnicodeEncodeError:
        warn(
            f"Some words of {name} are not valid {codec.encoding}; their bytes are kept as surrogates. "
            f"If the file has another, {encoding_advice()}."
        )
    return words
