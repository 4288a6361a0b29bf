"""What an output may replace. The one writer, in `output.py`, asks here for every file.

- Never a read-only file, or one of the inputs that the caller names.
- In the shell, only a file of the same kind, which is what running a command again needs.
- In Python likewise, where the program has read the file as data. What it has loaded it may save anew.
"""

import io
import json
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from embeddings._extras import require
from embeddings._messages import in_the_shell
from embeddings._types import PathLike
from embeddings.errors import EmbeddingsError, FileError, SettingError
from embeddings.io.magic_bytes import (
    FASTTEXT_MAGIC,
    ZIP,
    binary_kind,
    is_own,
    is_parquet,
    is_pickle,
    own_kind,
)
from embeddings.io.streams import is_plain_file, open_bytes, was_read

MODEL, VECTORS, CORPUS, FITTED = "a model", "vectors", "a saved corpus", "a fitted model"
FASTTEXT, GENSIM = "a fastText model", "gensim's pickle"
RESULTS, ARRAY, PLOT, INDEX = "a table of results", "an array of vectors", "a plot", "an index"
_LOADED = (MODEL, VECTORS, FITTED, FASTTEXT, GENSIM, INDEX, "phrases")
_OWN_KINDS = {
    "KeyedVectors": VECTORS,
    "EncodedCorpus": CORPUS,
    "DenseModel": FITTED,
    "TextClassifier": FITTED,
    "TextIndex": INDEX,
    "Phrases": "phrases",
    "FrozenPhrases": "phrases",
}
_BY_OPENING = {
    FASTTEXT_MAGIC: FASTTEXT,
    rb"(?s)\x93NUMPY.{,30}'<f4'.{,40}'shape': \(\d+, \d+\)": ARRAY,
    rb"\x93NUMPY": "an array",
    rb"(?s)(\x89PNG|<\?xml).{,2000}Matplotlib v": PLOT,
    rb"(?s)\d+ \d+\r?\n.*[\x00-\x08\xf8-\xff]": VECTORS,  # word2vec's header, and binary rows
    # Its text, or GloVe's. Lines of whole numbers alone are a corpus of ids.
    rb"(?s)(?=.* -?\d+\.\d)(\d+ \d+\r?\n)?+[^ \n]+ -?\d[\d.e+ -]*\r?(\n|\Z)": VECTORS,
}
# How a file starts by which a folder is known as our export. model2vec itself indents its configuration.
_EXPORT_MARKS = {
    "config.json": b'{"model_type": "model2vec"',
    "projector_config.pbtxt": b'embeddings {\n  tensor_name: "vectors"',
}
_RESULT_COLUMNS = re.compile(r"prediction(_0)?|vector(_0)?|similarity_1")
_PDF_TAIL = 1 << 20  # holds the name of the program that wrote it


def check_replaceable(path: PathLike, inputs: Iterable[object] = (), kinds: Collection[str] = ()) -> None:
    """`inputs` may be files or folders. `kinds` are those that will be written, where the caller knows."""
    if not os.path.isfile(path):
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and _is_part_of(path, os.path.expanduser(source)):
            raise SettingError(f"The output would overwrite the input {source}. Choose another name.")
    status = os.stat(path)
    if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):  # root passes the second test
        raise FileError(f"Cannot write {path}: it is read-only. Choose another name, or make it writable.")
    if kinds and is_kept_to_its_kind(path) and (found := kind_of(path)) not in kinds:
        if was_read(path):
            raise SettingError(f"The output would overwrite the input {path}. Choose another name.")
        raise SettingError(
            f"{path} is not an earlier output of this kind: it holds {found}. "
            "Choose another name, or delete the file first."
        )


def check_export_folder(paths: Iterable[Path]) -> None:
    """The caller has named only the folder, so its files are replaced only if they are an earlier export."""
    present = [path for path in paths if path.exists()]
    for path in present:
        if mark := _EXPORT_MARKS.get(path.name):
            with open(path, "rb") as file:
                if file.read(len(mark)) == mark:
                    return
    if present:
        raise SettingError(
            f"{present[0]} is not part of an earlier export, and would be replaced. Name another folder."
        )


def is_kept_to_its_kind(path: PathLike) -> bool:
    if not (os.path.isfile(path) and os.path.getsize(path)):  # an empty one is a place made for the output
        return False
    return in_the_shell() or (was_read(path) and kind_of(path) not in _LOADED)


def kind_of(path: PathLike) -> str:
    """What a file holds, in words, told from its content."""
    try:
        with open(path, "rb") as file:
            if file.read(len(ZIP)) == ZIP:  # whatever it holds, we did not write it
                return "a zip archive"
        with open(path, "rb") as file, open_bytes(file, is_input=False) as stream:
            if is_parquet(head := stream.peek()):
                whole = path if is_plain_file(path) else io.BytesIO(stream.read())
                return _kind_of_table(
                    require("pyarrow.parquet", "parquet", "Parquet").read_schema(whole).names
                )
            if head.startswith(b"%PDF-"):
                file.seek(max(0, os.path.getsize(path) - _PDF_TAIL))
                return PLOT if b"/Creator (Matplotlib" in file.read() else "a PDF"
    except (EmbeddingsError, OSError, ValueError):
        return "data that cannot be read"
    return _kind_by_opening(head)


def _kind_by_opening(head: bytes) -> str:
    if is_own(head):
        return _OWN_KINDS.get(own_kind(head), MODEL)
    if is_pickle(head) and b"gensim" in head:
        return GENSIM
    for opening, kind in _BY_OPENING.items():
        if re.match(opening, head):
            return kind
    if described := binary_kind(head):
        return described.partition(". ")[0]
    line = head.partition(b"\n")[0].decode(errors="replace")
    if line.startswith("{"):
        return _kind_of_table(_keys_of(line))
    return _kind_of_table([cell.strip('"') for cell in re.split("[,\t]", line)])


def _keys_of(line: str) -> list[str]:
    """Those of a line of JSON, up to its first list of numbers, which may be cut short."""
    try:
        return list(json.loads(re.sub(r'(?<=": )\[[-\dn].*', "0}", line)))
    except (ValueError, RecursionError):
        return []


def _kind_of_table(columns: list[str]) -> str:
    if columns[:1] == ["key"] and "vector" in columns:
        return VECTORS
    if any(map(_RESULT_COLUMNS.fullmatch, columns)):
        return RESULTS
    numbered = [name for name in columns if name.endswith("_0")]  # as a layer's outputs are
    return f"a table with the column {numbered[0]!r:.60}" if numbered else "text or other data"


def _is_part_of(path: PathLike, source: str) -> bool:
    if os.path.isdir(source):  # whose hidden files are not read
        is_inside = Path(os.path.realpath(source)) in Path(os.path.realpath(path)).parents
        return is_inside and not Path(path).name.startswith(".")
    return os.path.isfile(source) and os.path.samefile(source, path)
