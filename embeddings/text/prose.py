"""Telling markup and annotation from prose, by a file's name and its first line."""

import re

from embeddings._messages import advice, setting
from embeddings.text.documents import StripMarkup
from embeddings.text.pipeline import TextRules
from embeddings.text.steps import Function
from embeddings.text.tokenizers import UnicodeWords, WordsAndSymbols

_LINE_LENGTH = 2000  # characters that are looked at
_MARKUP_SUFFIXES = (".html", ".htm", ".xhtml", ".xml", ".sgml")
_OTHER_SUFFIXES = (".conll", ".conllu", ".tex", ".rtf", ".srt", ".vtt", ".ipynb")
# Prose may quote anything, so each of these has to match at the very start.
_MARKUP = r"""(?ix)
      <(\?xml|!doctype|!--) | <[\w:]+\ +[\w:-]+=  # a declaration, or attributes, as in WikiExtractor's <doc>
    | <(html|head|body|div|p|h\d|doc|page|text|mediawiki)>  # corpora use others, such as <unk>, as tokens
    | <(?P<tag>\w{3,})>.*</(?P=tag)>  # shorter ones mark a sentence, or a word as bold
    | .*<br\ ?/?>\ *(<br\ ?/?>|\n|\Z)  # what is left of a web page's paragraphs
"""
_OTHER_FORMAT = r"""\\documentclass|\{\\rtf|WEBVTT|\d+\n[\d:,.]+ --> |[\[{]+ ?["'][\w -]+["']:"""
_TAGGED_WORDS = r"(\S+[/|_][A-Z$]{2,5}\s){3}|(\( ?)*(\([A-Z$-]+ ([^\s()]+\)+\s)?){3}"
_COLUMNS = r"""(?x)
      -DOCSTART- | \#\ (sent_id|newdoc|newpar|global\.columns)\b | \d+\t.*\t_[\t\n]  # CoNLL
    | \S+([\ \t][A-Z$.-]+)*[\ \t](O|[BI]-[A-Z]+)\n  # a word with a tag for named entities
    | \d+\t(\S*[^\W\d]\S*\ ){3}  # a number before a sentence
"""


def structure_in(opening: str, rules: TextRules, suffix: str, is_file_of_lines: bool) -> str | None:
    """What would be read as words though it is not, and the fix. None for prose."""
    if not rules.splits_at_whitespace or any(isinstance(step, Function) for step in rules.text_steps):
        return None  # the user's own code may deal with anything
    if type(rules.tokenizer) is WordsAndSymbols:
        return None  # it is chosen so that symbols count
    opening = opening.lstrip()[:_LINE_LENGTH]

    def sign(pattern: str, suffixes: tuple[str, ...] = ()) -> str | None:
        if suffix in suffixes:
            return "as its name shows"
        return f"such as {opening.splitlines()[0][:60]!r}" if re.match(pattern, opening) else None

    if is_file_of_lines:
        as_text = advice("format='lines'", "--input-format lines")
    else:
        as_text = advice(r"a tokenizer such as Pattern(r'\w+')", r"--token-pattern '\w+'")
    otherwise = f"If all of it is text, give {as_text}."
    if StripMarkup() not in rules.text_steps and (seen := sign(_MARKUP, _MARKUP_SUFFIXES)):
        step = advice("pipeline=Pipeline([StripMarkup(), Normalize(), Lowercase()])", "--strip-markup")
        return f"markup, {seen}. Remove it with {step}. {otherwise}"
    if seen := sign(_OTHER_FORMAT, _OTHER_SUFFIXES):
        return f"markup or annotation, {seen}. Extract the text first. {otherwise}"
    if type(rules.tokenizer) is UnicodeWords and (seen := sign(_TAGGED_WORDS)):
        return f"tags on its words, {seen}. Remove them, or keep them with {setting('pretokenized', True)}."
    if is_file_of_lines and (seen := sign(_COLUMNS)):
        return (
            f"columns, {seen}. If a row is a document, give {setting('header', False)} and its column's "
            f"number as {setting('text', ...)}. If a row is a word, as in CoNLL, first write a sentence on "
            f"each line. {otherwise}"
        )
    return None
