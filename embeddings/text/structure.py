"""Telling markup and annotation from prose, by a sample."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from embeddings._checks import advice
from embeddings.text.documents import StripMarkup
from embeddings.text.pipeline import TextRules
from embeddings.text.steps import Function
from embeddings.text.tokenizers import UnicodeWords

_FEWEST_MARKS = 8
_FEWEST_ROWS, _MOST_COLUMNS = 8, 24
_TAG = re.compile(r"[A-Z][A-Z$]{0,5}([-+_][\w-]+)?|\W+")
_FIGURE = re.compile(r"[-+]?\d[\d.:/-]*")


class _Sign(NamedTuple):
    kind: str
    marks: re.Pattern[str]
    share: float  # of the characters: several times what the marks cover in prose that has a few
    may_be_a_token: bool = False  # in text that is tokenized already


_SIGNS = (
    # A bare <word> is left out: corpora use <unk> and <s> as tokens.
    _Sign("markup", re.compile(r"<(/(?!s>)[\w:]+|[\w:]+ +[\w:-]+=[^<>]{1,300}|[\w:]+ ?/|br|p)>"), 0.015),
    _Sign("markup", re.compile(r"&(\w{2,8}|#x?[\da-f]{2,6});|\[\[[^\[\]\n]{1,200}\]\]"), 0.015, True),
    _Sign("JSON", re.compile(r"""["'][\w -]{1,40}["']: ?["'\[{\d]"""), 0.02),
    _Sign("markup of its own", re.compile(r"\{\{[^{}\n]{1,200}|\\[a-z]{2,}[{\d\\\[]|\d\d --> \d\d"), 0.03),
    _Sign("tags on its words", re.compile(r"[/|_](?<=[a-z].)[A-Z]{2,5}\b|\([A-Z]{2,5} "), 0.1, True),
    _Sign("tags on its words", re.compile(r"/(?<=[a-z.,].)[a-z]{2,3}(?=\s)"), 0.15, True),
)


def structure_in(sample: str, rules: TextRules, may_have_columns: bool) -> str | None:
    """What would be read as words though it is not, and the mend. None for prose."""
    if not rules.splits_at_whitespace or any(isinstance(step, Function) for step in rules.text_steps):
        return None  # the user's own code may deal with anything
    strips = any(isinstance(step, StripMarkup) for step in rules.text_steps)
    text = (
        "\n".join(part for line in sample.split("\n") for part in rules.prepare(line)) if strips else sample
    )
    for sign in _SIGNS:
        if sign.may_be_a_token and type(rules.tokenizer) is not UnicodeWords:
            continue
        marks = [mark[0] for mark in sign.marks.finditer(text)]
        if len(marks) >= _FEWEST_MARKS and sum(map(len, marks)) > sign.share * len(text):
            return (
                f"{sign.kind}, such as {marks[0][:40]!r}, which is read as words. {_mend(sign.kind, strips)}"
            )
    separator = _column_separator(text.split("\n")[:-1]) if may_have_columns else None
    return separator and _of_columns(separator)


def _mend(kind: str, strips: bool) -> str:
    if kind == "markup" and strips:
        again = advice("Put StripMarkup() in the pipeline once more", "Give --strip-markup once more")
        return f"It may be escaped inside other markup. {again}, or extract the text first."
    if kind == "markup":
        step = advice("pipeline=Pipeline([StripMarkup(), Normalize(), Lowercase()])", "--strip-markup")
        return f"Remove it with {step}."
    if kind == "JSON":
        setting = advice("format='jsonl'", "--input-format jsonl")
        return f"If the file is JSON, give {setting}; otherwise extract the text first."
    tokenizer = advice("Pipeline([Segmenter(function)])", "--segmenter MODULE:FUNCTION")
    return f"Extract the text first, or give a tokenizer that does: {tokenizer}."


def _of_columns(separator: str) -> str:
    as_text = advice("format='lines'", "--input-format lines")
    return (
        f"columns split at {separator!r}, some of numbers or tags, which are all read as words. If a row is "
        "a document, give header=False and the number of its column as text=. If a row is a word, as in "
        f"CoNLL, first write a sentence on each line. If all of it is text, give {as_text}."
    )


def _column_separator(lines: Sequence[str]) -> str | None:
    filled = [line for line in lines if line.strip() and not line.startswith("#")]
    if len(filled) < _FEWEST_ROWS:
        return None
    for separator in "\t|;, ":
        count, regular = collections.Counter(line.count(separator) for line in filled).most_common(1)[0]
        if not 0 < count < _MOST_COLUMNS or regular < 0.9 * len(filled):
            continue
        rows = [line.split(separator) for line in filled if line.count(separator) == count]
        columns = list(zip(*rows, strict=True))
        if separator == " ":  # prose may be this regular, but not in blocks and with a tag on each line
            is_table = lines.count("") > 1 and _has_tags(columns)
        else:
            is_punctuation = separator in ";," and all(row[1].startswith(" ") for row in rows)
            is_table = not is_punctuation and _differ_in_kind(columns)
        if is_table:
            return separator
    return None


def _has_tags(columns: list[tuple[str, ...]]) -> bool:
    return any(map(str.islower, columns[0])) and any(
        len(set(column)) < len(column) / 2 and all(map(_TAG.fullmatch, column)) for column in columns[1:]
    )


def _differ_in_kind(columns: list[tuple[str, ...]]) -> bool:
    """Whether words stand beside numbers or a closed set of tags. A walk's columns are all alike."""
    are_figures = [sum(map(bool, map(_FIGURE.fullmatch, column))) > 0.9 * len(column) for column in columns]
    if any(are_figures):
        return not all(are_figures) and any(re.search(r"[^\W\d_]", "".join(column)) for column in columns)
    values = [set(column) for column in columns]
    places = collections.Counter(value for column in values for value in column)
    return any(
        4 * len(own) <= max(map(len, values)) and 2 * sum(places[value] == 1 for value in own) > len(own)
        for own in values
    )
