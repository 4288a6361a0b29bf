"""fastText's .bin file: settings, a dictionary, and the input and output matrices."""

import struct
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from embeddings._messages import warn
from embeddings._system import require_memory
from embeddings.errors import FormatError, InputError
from embeddings.io.magic_bytes import refuse_pointer
from embeddings.io.vector_files.vector_input import (
    BLOCK_BYTES,
    LARGEST_SIZE,
    KeyCodec,
    VectorInput,
    cut_short,
    encoding_advice,
    first_bad_row,
)

HIERARCHICAL_SOFTMAX, NEGATIVE_SAMPLING = 1, 2
CBOW, SKIPGRAM, SUPERVISED = 1, 2, 3

_MAGIC, _VERSION = struct.pack("<i", 793712314), 12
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
    has_magic = opening.startswith(_MAGIC)
    settings = FastTextSettings(*_SETTINGS.unpack_from(opening, 8 * has_magic))
    is_sane = 0 < settings.size <= LARGEST_SIZE and 1 <= settings.loss <= 4 and 1 <= settings.model <= 3
    if is_sane and min(settings.bucket, settings.min_n, settings.max_n) >= 0:
        return settings
    if has_magic:
        raise cut_short(file.name, "its settings make no sense")
    return None


def read_fasttext(file: VectorInput, encoding: str, with_output: bool) -> FastTextFile:
    codec, settings = KeyCodec(encoding, "surrogateescape"), peek_settings(file)
    if settings is None:
        refuse_pointer(file.name, file.peek(64))
        raise FormatError(
            f"{file.name} is not a fastText .bin file. embeddings.load() opens the other formats."
        )
    version = _unpack(file, "<4xi")[0] if file.peek(4) == _MAGIC else 0
    if version > _VERSION:
        raise UnsupportedError(
            f"{file.name} has version {version} of fastText's format; up to {_VERSION} are known."
        )
    if version < _VERSION and settings.model == SUPERVISED:  # these had no character n-grams yet
        settings = settings._replace(max_n=0)
    file.read(_SETTINGS.size)
    entries, word_count, _, token_count = _unpack(file, "<3iq")
    is_pruned = version and _unpack(file, "<q")[0] > 0
    if not 0 <= word_count <= entries:
        raise cut_short(file.name, f"it claims {word_count:,} words among {entries:,} words and labels")
    words, counts = _read_dictionary(file, entries, codec)
    if is_pruned or (version and _unpack(file, "?")[0]):
        raise UnsupportedError(
            f"{file.name} is a quantized fastText model (.ftz). Use the .bin that it was made from."
        )
    if (shape := _unpack(file, "<2q")) != (word_count + settings.bucket, settings.size):
        raise cut_short(file.name, f"its input matrix has shape {shape}, which does not fit its settings")
    word_rows = _read_rows(file, word_count, settings.size)
    ngram_rows = _read_rows(file, settings.bucket, settings.size)
    shape = _unpack(file, "<x2q" if version else "<2q")
    if shape[1] != settings.size or not 0 <= shape[0] <= entries:
        raise cut_short(file.name, f"its output matrix has shape {shape}, which does not fit its settings")
    output_rows = _read_rows(file, *shape) if with_output else None
    if not with_output:  # a file that is cut short is refused all the same
        for left in range(4 * shape[0] * shape[1], 0, -BLOCK_BYTES):
            _take(file, min(left, BLOCK_BYTES))
    words, counts = words[:word_count], counts[:word_count]
    return FastTextFile(settings, words, counts, token_count, word_rows, ngram_rows, output_rows, version)


def write_fasttext(out: BinaryIO, model: FastTextFile, encoding: str) -> None:
    KeyCodec(encoding)
    out.write(_MAGIC + struct.pack("<i", _VERSION) + _SETTINGS.pack(*model.settings))
    out.write(struct.pack("<3i2q", len(model.words), len(model.words), 0, model.token_count, -1))
    for word, count in zip(model.words, model.counts.tolist(), strict=True):
        try:
            out.write(word.encode(encoding, "surrogateescape") + b"\0" + _ENTRY.pack(count, 0))
        except UnicodeEncodeError:
            raise InputError(f"The word {word!r:.60} cannot be written in {encoding}. Use UTF-8.") from None
    assert model.output_rows is not None
    for parts in ([model.word_rows, model.ngram_rows], [model.output_rows]):
        out.write(struct.pack("<?2q", False, sum(map(len, parts)), model.settings.size))
        step = max(1, BLOCK_BYTES // model.settings.size)
        for part in parts:
            for start in range(0, len(part), step):
                out.write(np.asarray(part[start : start + step], "<f4").tobytes())


def _take(file: VectorInput, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise cut_short(file.name, "it ends before its last matrix does")
    return data


def _unpack(file: VectorInput, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, _take(file, struct.calcsize(layout)))


def _read_dictionary(file: VectorInput, entries: int, codec: KeyCodec) -> tuple[list[str], np.ndarray]:
    words: list[str] = []
    counts: list[int] = []
    while len(words) < entries:
        data, at = file.peek(BLOCK_BYTES), 0
        while len(words) < entries and 0 <= (end := data.find(b"\0", at)) < len(data) - _ENTRY.size:
            words.append(codec.decode(data[at:end], file.name))
            counts.append(_ENTRY.unpack_from(data, end + 1)[0])
            at = end + 1 + _ENTRY.size
        if not at:
            raise cut_short(file.name, f"its dictionary ends after {len(words):,} of {entries:,} words")
        file.read(at)
    if len(set(words)) < len(words) or min(counts, default=0) < 0:
        raise cut_short(file.name, "its dictionary repeats a word or has a negative count")
    try:
        "".join(words).encode()
    except UnicodeEncodeError:
        warn(
            f"Some words of {file.name} are not valid {codec.encoding}; their bytes are kept as surrogates. "
            f"If the file has another, {encoding_advice()}."
        )
    return words, np.array(counts, np.int64)


def _read_rows(file: VectorInput, count: int, size: int) -> np.ndarray:
    needed = 4 * count * size
    if needed > (file.size or np.inf):
        raise cut_short(file.name, f"it has {file.size:,} bytes, and claims a matrix of {needed:,}")
    require_memory(needed, f"A matrix of {file.name}", "Its .vec file, without n-grams, is smaller.")
    rows, step = np.empty((count, size), np.float32), max(1, BLOCK_BYTES // size)
    for start in range(0, count, step):
        block = rows[start : start + step]
        block[:] = np.frombuffer(_take(file, block.nbytes), "<f4").reshape(block.shape)
        if first_bad_row(block) is not None:
            raise cut_short(file.name, "a matrix holds NaN or infinity")
    return rows
