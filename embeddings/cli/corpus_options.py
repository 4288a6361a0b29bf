"""The flags that say how to read and tokenize a corpus."""

import argparse
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from embeddings.errors import SettingError

if TYPE_CHECKING:
    from embeddings.corpus.corpus import Corpus
    from embeddings.text import Pipeline

_PHRASE_SETTINGS = ("min_count", "threshold", "scoring", "connector_words")


def add_corpus_arguments(parser: argparse.ArgumentParser, pipeline: bool = True) -> None:
    """`pipeline=False` is for commands that tokenize as a model has stored."""
    add = parser.add_argument_group("reading the corpus").add_argument
    add("--text", metavar="COL", action="append", help="the column of text (default: the obvious one)")
    add("--tags", metavar="COL", action="append", help="a column of tags (default: document numbers)")
    add("--pretokenized", action="store_true", help="split at whitespace only, and change nothing")
    add(
        "--input-format",
        choices=("lines", "files", "csv", "tsv", "jsonl", "parquet", "npy"),
        help="lines: a document a line; files: a document a file (default: detected)",
    )
    add("--encoding", metavar="NAME", help="such as cp1251 (default: detected)")
    add(
        "--errors",
        choices=("strict", "replace", "ignore"),
        default="strict",
        help="on bytes that are not text",
    )
    add("--delimiter", metavar="CHAR", help="between cells; 'tab' for a tab (default: detected)")
    add("--no-header", action="store_true", help="the table has no header: its columns are 1, 2, ...")
    add("--on-error", choices=("raise", "skip"), default="raise", help="on a malformed row")
    add("--temp-dir", metavar="DIR", help="for temporary files (default: the system's)")
    if pipeline:
        _add_step_arguments(parser)
        _add_phrase_arguments(parser)


def corpus_from_arguments(paths: Sequence[str], arguments: argparse.Namespace) -> "Corpus":
    from embeddings.corpus.corpus import Corpus

    has_steps = hasattr(arguments, "stem")
    pipeline = _pipeline(arguments) if has_steps else None
    return Corpus(
        list(paths),
        text=arguments.text,
        tags=arguments.tags,
        pipeline=pipeline,
        pretokenized=arguments.pretokenized and pipeline is None,
        phrases=_phrases(arguments) if has_steps else None,
        format=arguments.input_format,
        encoding=arguments.encoding,
        errors=arguments.errors,
        delimiter="\t" if arguments.delimiter in ("tab", "\\t") else arguments.delimiter,
        header=not arguments.no_header,
        on_error=arguments.on_error,
        on_empty=arguments.on_empty if has_steps else None,
        temp_dir=arguments.temp_dir,
    )


def read_word_list(path: str) -> list[str]:
    """A word a line."""
    from embeddings.storage.decoding import read_lines

    return [line.strip() for line in read_lines(path) if line.strip()]


def _add_step_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("pipeline steps, in the order in which they run").add_argument
    add("--strip-markup", action="store_true", help="remove HTML tags and link targets")
    add("--split-sentences", action="store_true", help="end the context window at each sentence")
    add("--normalize", choices=("NFC", "NFD", "NFKC", "NFKD", "none"), help="Unicode form (default: NFKC)")
    add("--token-pattern", metavar="REGEX", help="each match is a token (default: Unicode's words)")
    add("--segmenter", metavar="MODULE:FUNCTION", help="a function from text to words, such as jieba:lcut")
    add("--case", choices=("lower", "turkish", "fold", "keep"), help="default: lower")
    add("--stop-words", metavar="FILE", help="drop these, a word a line; 'english' is built in")
    add("--strip-accents", action="store_true", help="from Latin, Greek and Cyrillic letters")
    add("--strip-punctuation", action="store_true", help="from inside tokens too")
    add("--fold-numbers", action="store_true", help="replace each number with 0")
    add("--min-length", type=int, metavar="N", help="drop shorter tokens")
    add("--max-length", type=int, metavar="N", help="drop longer tokens")
    add("--keep-pattern", metavar="REGEX", help="keep only tokens that match whole")
    add("--drop-pattern", metavar="REGEX", help="drop tokens that match whole")
    add("--stem", metavar="LANGUAGE", help="Snowball stemming, such as english")
    add("--step", metavar="MODULE:FUNCTION", action="append", help="your own function of a token")
    add("--integers", action="store_true", help="tokens are integer ids, split at whitespace")
    add("--on-empty", choices=("drop", "raise"), help="when a step empties a token (default: drop)")


def _add_phrase_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("phrases").add_argument
    add("--phrases", action="count", default=0, help="join frequent pairs; give it twice for longer phrases")
    add("--phrase-min-count", type=int, metavar="N", help="default: 5")
    add("--phrase-threshold", type=float, metavar="SCORE", help="default: 10, or 0.5 for npmi")
    add("--phrase-scoring", choices=("default", "npmi"))
    add(
        "--phrase-connector-words",
        metavar="FILE",
        help="words allowed inside a phrase; 'english' is built in",
    )


def _pipeline(flags: argparse.Namespace) -> "Pipeline | None":
    """None where no flag names a step, which leaves the choice to a model or a saved corpus."""
    from embeddings import text

    before = [flags.strip_markup and text.StripMarkup(), flags.split_sentences and text.SplitSentences()]
    tokenizers = [
        flags.token_pattern is not None and text.Pattern(flags.token_pattern),
        flags.segmenter and text.Segmenter(_import_function(flags.segmenter)),
    ]
    after = [
        flags.stop_words and text.StopWords(_words_or_english(flags.stop_words)),
        flags.strip_accents and text.StripAccents(),
        flags.strip_punctuation and text.StripPunctuation(),
        flags.fold_numbers and text.FoldNumbers(),
        (flags.min_length, flags.max_length) != (None, None)
        and text.Length(1 if flags.min_length is None else flags.min_length, flags.max_length),
        flags.keep_pattern is not None and text.Keep(flags.keep_pattern),
        flags.drop_pattern is not None and text.Drop(flags.drop_pattern),
        flags.stem and text.Stem(flags.stem),
        *map(_import_function, flags.step or ()),
        flags.integers and text.Integers(),
    ]
    if not any([*before, *tokenizers, *after, flags.normalize, flags.case]):
        return None
    if sum(map(bool, [*tokenizers, flags.pretokenized])) > 1:
        raise SettingError("Give only one of --pretokenized, --token-pattern and --segmenter.")
    as_given = flags.pretokenized or flags.integers
    tokenizer = next(filter(None, tokenizers), text.Whitespace() if as_given else text.UnicodeWords())
    # NFKC would take apart a Thai vowel that segmenters' dictionaries hold whole.
    form = flags.normalize or ("none" if as_given else "NFC" if flags.segmenter else "NFKC")
    cases = {"lower": text.Lowercase(), "turkish": text.Lowercase(turkish=True), "fold": text.CaseFold()}
    case = cases.get(flags.case or ("keep" if as_given else "lower"))
    steps = [*before, form != "none" and text.Normalize(form), tokenizer, case, *after]
    return text.Pipeline(filter(None, steps))


def _phrases(flags: argparse.Namespace) -> list[Any] | None:
    given = {
        name: value for name in _PHRASE_SETTINGS if (value := getattr(flags, f"phrase_{name}")) is not None
    }
    if not flags.phrases:
        if given:
            raise SettingError(f"--phrase-{next(iter(given)).replace('_', '-')} needs --phrases.")
        return None
    from embeddings.corpus.phrases import ENGLISH_CONNECTOR_WORDS, Phrases

    if path := given.get("connector_words"):
        given["connector_words"] = ENGLISH_CONNECTOR_WORDS if path == "english" else read_word_list(path)
    if given.get("scoring") == "npmi":
        given.setdefault("threshold", 0.5)
    return [Phrases(**given)] * flags.phrases


def _words_or_english(path: str) -> str | list[str]:
    return path if path == "english" else read_word_list(path)


def _import_function(name: str) -> Callable[[str], Any]:
    module, _, attribute = name.partition(":")
    sys.path.append(os.getcwd())  # the console script, unlike `python -m`, does not look there
    try:
        function = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"Cannot import {name!r}: {error}. Give it as MODULE:FUNCTION.") from error
    finally:
        sys.path.remove(os.getcwd())
    return function
