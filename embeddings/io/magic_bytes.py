"""Telling a file's kind from its first bytes, never from its name."""

import re

from embeddings._messages import advice
from embeddings.errors import FormatError

ZIP = b"PK\x03\x04"
FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
_MARKED_PICKLE = rb"\x80[\x02-\x05]"  # older protocols open with the class that they build
_BINARY_KINDS = {
    rb"%PDF-\d": "a PDF. Extract its text first",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard. Pipe it in from `zstd -dc`",
    rb"\xd0\xcf\x11\xe0": "an office document or workbook. Save it as CSV or plain text first",
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07": "a 7-Zip or RAR archive. Unpack it first",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"SQLite format 3\x00": "an SQLite database",
    ZIP: "a zip archive. Unpack it first",
    rb"(?s).{257}ustar(\x00| +\x00)": "a tar archive. Unpack it first",
    _MARKED_PICKLE: "a pickle",
    rb'(?s).{7}\x00\{"__metadata__"': "a saved model or corpus",
}
_POINTERS = {
    rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)\.github\.com/spec/": ("Git LFS", "git lfs pull"),
    rb"(/|(\.\./)*\.git/)annex/objects/": ("git-annex", "git annex get"),
}


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1\x15")  # with the first field of a page or footer: text may start with PAR1


def is_npy(head: bytes) -> bool:
    return head.startswith(b"\x93NUMPY")


def is_own(head: bytes) -> bool:
    """Whether this package saved the file."""
    return head.startswith(b'{"__metadata__":{"format":"embeddings"', 8)  # after the header's length


def own_kind(head: bytes) -> str:
    """What a file of this package's says that it holds, unchecked. Empty for any other file."""
    named = re.search(rb'"kind":"(\w+)"', head) if is_own(head) else None
    return named[1].decode() if named else ""


def is_pickle(head: bytes) -> bool:
    """Ask `is_own` first: the length of a header may look like a pickle's mark."""
    return re.match(_MARKED_PICKLE + rb"|c(copy_?reg|gensim[.\w]*)\r?\n", head) is not None


def binary_kind(head: bytes) -> str | None:
    """What a file that is often mistaken for text is, with the mend if there is one."""
    return next((kind for magic, kind in _BINARY_KINDS.items() if re.match(magic, head)), None)


def refuse_pointer(name: object, head: bytes) -> None:
    """A clone of a repository holds a few lines of text in place of each large file."""
    for opening, (tool, command) in _POINTERS.items():
        if re.match(opening, head):
            raise FormatError(
                f"{name} is a {tool} pointer, not the file itself. Download that, or run `{command}`."
            )


def pickle_refusal(name: object, has_flag: bool = False) -> FormatError:
    """`has_flag` says that --trust-pickle would open this very file."""
    convert = "convert a local copy with `embeddings export FILE OUT.emb --trust-pickle`."
    return FormatError(
        f"{name} is a pickle, which is never opened unasked because it can run code. If it is a gensim "
        "model that you trust, "
        + advice("use embeddings.from_gensim(path).", "add --trust-pickle." if has_flag else convert)
    )
