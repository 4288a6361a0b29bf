"""Lists of single words, such as stop lists, in the layouts in which they are published."""

import os
import re
from collections.abc import Iterable
from typing import cast

from embeddings._messages import advice
from embeddings._types import PathOrFile
from embeddings.errors import InputError, SettingError, WrongTypeError
from embeddings.io.decoding import read_lines
from embeddings.io.streams import is_remote, source_name

# A mark with nothing after it is an entry, and "c#" and "#tag" are words.
_REMARK = re.compile(r"\|(?=.)|^(#++|//|;++|%|--)\s|\s([|#%(]|; |//|--)")
_ITEM = re.compile(r""""([^"]+)"|(?<!\w)'([^,]{1,99}?)'(?!\w)|((?:[^,;\t"]|(?<=\d),(?=\d))+)""")
_BRACKETS = re.compile(r"""\A\s*(\w+\s*=\s*)?[\[{(](?=\s*["'])(.*)[\]})]\s*\Z""", re.DOTALL)
_ESCAPE = re.compile(r"\\u([0-9a-f]{4})", re.IGNORECASE)
_HEADER = re.compile(r"stop_?words?|word,.*", re.IGNORECASE)
_WORDS_IN_A_ROW = 4  # more on the average line are separate words, and fewer are one expression


def listed_words(given: PathOrFile | Iterable[str], english: Iterable[str]) -> list[str]:
    """The words of a collection, a path or an open file, or the built-in ones for "english"."""
    if isinstance(given, str) and given == "english":
        return list(english)
    if isinstance(given, str) and given != "-" and not (os.path.exists(given) or is_remote(given)):
        kinds = advice(
            "a collection of words, or the path of a file of them", "a file with a word on each line"
        )
        raise SettingError(
            f"{given!r:.200} is neither a file nor a built-in list: only 'english' is built in. Give {kinds}."
        )
    if isinstance(given, str | os.PathLike) or hasattr(given, "read"):
        file = cast(PathOrFile, given)
        if not (words := words_in(read_lines(file))):
            raise InputError(f"{source_name(file)} lists no words. Put a word on each line.")
        return words
    words = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(word, str) for word in words):
        raise WrongTypeError("StopWords takes words as strings.")
    return words_in(words) if any(word.endswith("\n") and word.strip() for word in words) else words


def words_in(lines: Iterable[str]) -> list[str]:
    """A word a line, or several between commas or quotes, less any remarks and counts."""
    text = "\n".join(" ".join(filter(None, line.strip().split(" "))) for line in lines)
    if listed := _BRACKETS.match(text):  # JSON or Python
        text = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), listed[2])
    kept = [line for line in map(_without_remark, text.split("\n")) if line]
    if kept and _HEADER.fullmatch(kept[0]):
        del kept[0]
    rows = [_items(line) for line in kept]
    if all(len(row) == 2 for row in rows[1:]) and len(rows) > 2:
        for counts in (0, 1):
            if all(row[counts].isdigit() for row in rows[1:]):
                return [row[1 - counts] for row in rows if len(row) == 2 and row[counts].isdigit()]
    words = [item for row in rows for item in row]
    parts = [part for word in words for part in word.split()]
    is_snowball = re.search(r"(^|\s)\| *\w", text) is not None  # which has several forms of a word on a line
    return parts if is_snowball or len(parts) > _WORDS_IN_A_ROW * len(words) else words


def _without_remark(line: str) -> str:
    return line[: remark.start()].rstrip() if (remark := _REMARK.search(line)) else line


def _items(line: str) -> list[str]:
    if not re.search(r"\w", line) and len(line) < 4:  # a punctuation mark
        return [line]
    found = ("".join(groups).strip() for groups in _ITEM.findall(re.sub(r"(?<=[,;\t]) ", "", line)))
    return [item for item in found if item]
