"""Telling markup and annotation from prose, by a file's name and how its text opens."""

import re

from embeddings._messages import advice
from embeddings.text.documents import StripMarkup
from embeddings.text.pipeline import TextRules
from embeddings.text.steps import Function
from embeddings.text.tokenizers import UnicodeWords

_OPENING_LINES, _LINE_LENGTH = 40, 2000
_FEWEST_LINES = 4  # that must show a sign, since prose may quote anything once
_MARKUP_SUFFIXES = (".html", ".htm", ".xhtml", ".xml", ".sgml")
_OTHER_SUFFIXES = (".conll", ".conllu", ".tex", ".rtf", ".srt", ".vtt", ".ipynb")
# How a whole file says what it is: HTML, XML, WikiExtractor's output; LaTeX, RTF and subtitles.
_MARKUP_OPENING = re.compile(r"\s*(<\?xml|<!doctype|<html|<mediawiki|<doc[ >])", re.IGNORECASE)
_OTHER_OPENING = re.compile(r"\s*(\\documentclass|\{\\rtf|WEBVTT|\d+\n[\d:,.]+ --> )")
# A bare <word> is no sign: corpora use <unk> and <s> as tokens.
_TAG = re.compile(r"<(/(?!s>)[\w:]+|[\w:]+ +[\w:-]+=[^<>]{1,300}|[\w:]+ ?/|br|p)>")
_JSON = re.compile(r"""^\s*[\[{]+ ?["'][\w -]{1,40}["']:""")
_TAGGED_WORDS = re.compile(r"[a-z][/|_][A-Z]{2,5} \S+[/|_][A-Z]{2,5}\b|\([A-Z]{2,5} \w+\) ?[()]")
# A number and a tab before a sentence or CoNLL-U's columns, or a word with a tag for named entities.
_COLUMNS = re.compile(r"^\d+\t(?=.*[^\W\d])(.*\w \w|.*\t_(\t|$))|^(\S+[ \t]){1,5}(O|[BI]-[A-Z]+)$")


def structure_in(opening: str, rules: TextRules, suffix: str, is_file_of_lines: bool) -> str | None:
    """What would be read as words though it is not, and the mend. None for prose."""
    if not rules.splits_at_whitespace or any(isinstance(step, Function) for step in rules.text_steps):
        return None  # the user's own code may deal with anything
    lines = [line[:_LINE_LENGTH] for line in opening.split("\n", _OPENING_LINES)[:_OPENING_LINES]]
    lines = [line for line in lines if line.strip() and not line.startswith("#")]

    def sign(each: re.Pattern[str], whole: re.Pattern[str] | None = None) -> str | None:
        """How the whole opens, or else what most lines show."""
        if whole and (found := whole.match(opening)):
            return f"such as {found[0].strip()!r}"
        marks = [mark[0] for line in lines if (mark := each.search(line))]
        return f"such as {marks[0][:40]!r}" if len(marks) >= max(_FEWEST_LINES, len(lines) / 2) else None

    if is_file_of_lines:
        as_text = advice("format='lines'", "--input-format lines")
    else:
        as_text = advice(r"a tokenizer such as Pattern(r'\w+')", r"--token-pattern '\w+'")
    otherwise = f"If all of it is text, give {as_text}."
    mark = "as its name shows" if suffix in _MARKUP_SUFFIXES else sign(_TAG, _MARKUP_OPENING)
    if mark and StripMarkup() not in rules.text_steps:
        step = advice("pipeline=Pipeline([StripMarkup(), Normalize(), Lowercase()])", "--strip-markup")
        return f"markup, {mark}. Remove it with {step}. {otherwise}"
    if mark := "as its name shows" if suffix in _OTHER_SUFFIXES else sign(_JSON, _OTHER_OPENING):
        return f"markup or annotation, {mark}. Extract the text first. {otherwise}"
    if type(rules.tokenizer) is UnicodeWords and (mark := sign(_TAGGED_WORDS)):
        return f"tags on its words, {mark}. Remove them, or keep them with pretokenized=True."
    if is_file_of_lines and (mark := sign(_COLUMNS)):
        return (
            f"columns, {mark}. If a row is a document, give header=False and its column's number "
            f"as text=. If a row is a word, as in CoNLL, first write a sentence on each line. {otherwise}"
        )
    return None
