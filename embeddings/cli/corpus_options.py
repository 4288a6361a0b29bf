"""The flags that say how to read and tokenize a corpus."""

import argparse
import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from embeddings._messages import advising_the_shell
from embeddings.cli.flags import add_table_arguments, import_function, table_settings, values
from embeddings.errors import SettingError

if TYPE_CHECKING:
    from embeddings.corpus.corpus import Corpus
    from embeddings.text import Length, Pipeline
    from embeddings.text.joining import HoldsPhrases

_PHRASE_SETTINGS = ("min_count", "threshold", "scoring", "connector_words")


def add_corpus_arguments(parser: argparse.ArgumentParser, pipeline: bool = True) -> None:
    """`pipeline=False` is for commands that tokenize as a model has stored."""
    add = parser.add_argument_group("reading the corpus").add_argument
    add("--text", metavar="COL", action="append", help="the column that holds the text (default: detected)")
    add(
        "--tags",
        metavar="COL",
        action="append",
        help="a column that holds each document's tag (default: documents are numbered from 0)",
    )
    described = "'lines' makes each line a document, and 'files' each file (default: detected)"
    add("--input-format", choices=("lines", "files", "csv", "tsv", "jsonl", "parquet", "npy"), help=described)
    add(
        "--group-by",
        metavar="COL",
        action="append",
        help="read an event log: the rows that share a value in this column become one document",
    )
    add(
        "--order-by",
        metavar="COL",
        action="append",
        help="sort each group's rows by this column of numbers or times",
    )
    add(
        "--time-format",
        metavar="CODES",
        help="the strptime format of the --order-by column, such as %%d.%%m.%%y (default: detected)",
    )
    add("--where", help="keep only the rows that have this value in this column; may be repeated", **WHERE)
    add(
        "--pretokenized",
        action="store_true",
        help="split the text at whitespace only, and leave the tokens unchanged",
    )
    add_table_arguments(parser, add)
    add("--temp-dir", metavar="DIR", help="the directory for temporary files (default: the system's)")
    if pipeline:
        _add_step_arguments(parser)
        _add_phrase_arguments(parser)


def corpus_from_arguments(paths: Sequence[str], arguments: argparse.Namespace) -> "Corpus":
    from embeddings.corpus.corpus import Corpus

    has_steps = hasattr(arguments, "stem")
    pipeline = _pipeline(arguments) if has_steps else None
    return Corpus(
        list(paths),
        **values(arguments, "text", "tags", "group_by", "order_by", "time_format", "temp_dir"),
        where=_values_by_column(arguments.where) if arguments.where else None,
        pipeline=pipeline,
        pretokenized=arguments.pretokenized and pipeline is None,
        phrases=_phrases(arguments) if has_steps else None,
        format=arguments.input_format,
        on_empty=arguments.on_empty if has_steps else None,
        **table_settings(arguments),
    )


def pairs_from_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """As a keyword, if --pairs was given. Of the flags for the corpus, only --on-error suits any file."""
    from embeddings.corpus.pairs import read_pairs

    path = getattr(arguments, "pairs", None)
    return {} if path is None else {"pairs": read_pairs(path, arguments.on_error)}


def read_word_list(path: str) -> list[str]:
    """A word a line."""
    from embeddings.io.decoding import read_lines

    return [line.strip() for line in read_lines(path) if line.strip()]


def _condition(text: str) -> tuple[str, str]:
    column, mark, value = text.partition("=")
    if not (mark and column) or column.endswith(("!", "<", ">")):
        raise argparse.ArgumentTypeError(f"write a column and a value, as in split=train, not {text!r}")
    return column.strip(), value


WHERE: dict[str, Any] = {"type": _condition, "metavar": "COL=VALUE", "action": "append"}


def _values_by_column(conditions: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    return {column: [value for own, value in conditions if own == column] for column, _ in conditions}


def _add_step_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("pipeline steps, in the order in which they run").add_argument
    add(
        "--strip-markup",
        action="count",
        default=0,
        help="remove HTML tags and link targets; give it twice if the HTML is itself escaped",
    )
    add(
        "--split-sentences",
        action="store_true",
        help="keep context windows from crossing the end of a sentence",
    )
    add(
        "--normalize",
        choices=("NFC", "NFD", "NFKC", "NFKD", "none"),
        help="the Unicode normal form (default: NFKC; NFC with --segmenter; none with --pretokenized or "
        "--integers)",
    )
    add(
        "--token-pattern",
        metavar="REGEX",
        help="make each match of this pattern a token (default: split at Unicode word boundaries)",
    )
    add(
        "--segmenter",
        metavar="MODULE:FUNCTION",
        help="tokenize with this function, which takes a text and returns its words, such as jieba:lcut",
    )
    add(
        "--case",
        choices=("lower", "turkish", "fold", "keep"),
        help="how to change letter case (default: lower; keep with --pretokenized or --integers)",
    )
    add(
        "--stop-words",
        metavar="FILE",
        help="drop the words in this file, one on each line; 'english' is a built-in list",
    )
    add("--strip-accents", action="store_true", help="remove accents from Latin, Greek and Cyrillic letters")
    add(
        "--strip-punctuation",
        action="store_true",
        help="remove punctuation inside tokens, so that don't becomes dont",
    )
    add("--fold-numbers", action="store_true", help="replace each number with 0")
    add("--min-length", type=int, metavar="N", help="drop tokens of fewer than N characters")
    add("--max-length", type=int, metavar="N", help="drop tokens of more than N characters")
    add("--keep-pattern", metavar="REGEX", help="keep only the tokens that this pattern matches in full")
    add("--drop-pattern", metavar="REGEX", help="drop the tokens that this pattern matches in full")
    add(
        "--stem",
        metavar="LANGUAGE",
        help="stem words with the Snowball stemmer for this language, such as english",
    )
    add("--step", metavar="MODULE:FUNCTION", action="append", help="apply your own function to each token")
    add("--integers", action="store_true", help="read the text as integer ids with whitespace between them")
    add(
        "--on-empty",
        choices=("drop", "raise"),
        help="what to do when a step leaves a token empty (default: drop)",
    )


def _add_phrase_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("phrases").add_argument
    add(
        "--phrases",
        action="count",
        default=0,
        help="join frequent word pairs into tokens such as new_york; give it twice for longer phrases",
    )
    add(
        "--phrase-min-count",
        type=int,
        metavar="N",
        help="ignore pairs that occur fewer than N times (default: 5)",
    )
    add(
        "--phrase-threshold",
        type=float,
        metavar="SCORE",
        help="the score that a pair must exceed (default: 10, or 0.5 for npmi)",
    )
    add(
        "--phrase-scoring",
        choices=("default", "npmi"),
        help="score pairs by gensim's default formula, or by normalized pointwise mutual information",
    )
    add(
        "--phrase-connector-words",
        metavar="FILE",
        help="a file of words, such as 'of', that may stand inside a phrase; 'english' is a built-in list",
    )


def _pipeline(flags: argparse.Namespace) -> "Pipeline | None":
    """None where no flag names a step, which leaves the choice to a model or a saved corpus."""
    import embeddings.text as text

    before = [*[text.StripMarkup()] * flags.strip_markup, flags.split_sentences and text.SplitSentences()]
    tokenizers = [
        flags.token_pattern is not None and text.Pattern(flags.token_pattern),
        flags.segmenter and text.Segmenter(import_function(flags.segmenter)),
    ]
    after = [
        flags.stop_words and text.StopWords(flags.stop_words),
        flags.strip_accents and text.StripAccents(),
        flags.strip_punctuation and text.StripPunctuation(),
        flags.fold_numbers and text.FoldNumbers(),
        _length(flags),
        flags.keep_pattern is not None and text.Keep(flags.keep_pattern),
        flags.drop_pattern is not None and text.Drop(flags.drop_pattern),
        flags.stem and text.Stem(flags.stem),
        *map(import_function, flags.step or ()),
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
    return text.Pipeline(step for step in steps if step)


def _length(flags: argparse.Namespace) -> "Length | None":
    from embeddings.text import Length

    if flags.min_length is None and flags.max_length is None:
        return None
    with _naming_flags("--{}-length"):
        return Length(1 if flags.min_length is None else flags.min_length, flags.max_length)


def _phrases(flags: argparse.Namespace) -> "list[HoldsPhrases] | None":
    settings = {name: getattr(flags, f"phrase_{name}") for name in _PHRASE_SETTINGS}
    given = {name: value for name, value in settings.items() if value is not None}
    if not flags.phrases:
        if given:
            raise SettingError(f"--phrase-{next(iter(given)).replace('_', '-')} needs --phrases.")
        return None
    from embeddings.corpus.phrases.learning import ENGLISH_CONNECTOR_WORDS, Phrases
    from embeddings.text.word_lists import listed_words

    if path := given.get("connector_words"):
        given["connector_words"] = listed_words(path, ENGLISH_CONNECTOR_WORDS)
    if given.get("scoring") == "npmi":
        given.setdefault("threshold", 0.5)
    with _naming_flags("--phrase-{}"):
        return [Phrases(**given)] * flags.phrases


@contextlib.contextmanager
def _naming_flags(pattern: str) -> Iterator[None]:
    """For arguments whose flags have longer names: the min_count of Phrases is not --min-count."""
    try:
        with advising_the_shell(None):
            yield
    except SettingError as error:
        named = re.sub(r"^\w+", lambda name: pattern.format(name[0].replace("_", "-")), str(error))
        raise SettingError(named) from None
