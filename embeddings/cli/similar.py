"""embeddings similar: the nearest words or documents."""

import argparse
from typing import Any

from embeddings._checks import whole_number
from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, print_json, print_table
from embeddings.cli.text_options import add_weighting_argument, load_embedder
from embeddings.errors import SettingError
from embeddings.io.tables.cells import printable

_SHOWN_CHARACTERS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_model_argument(parser)
    add("words", nargs="*", metavar="WORD", help="each gets a list of its own")
    add("--topn", type=int, default=10, metavar="N", help="neighbours in a list (10)")
    add("--sum", action="store_true", help="one list, for the sum of the words")
    add(
        "--negative",
        nargs="+",
        action="extend",
        default=[],
        metavar="WORD",
        help="subtract these from the sum, as in: king woman --negative man",
    )
    add("--documents", action="store_true", help="list the model's documents; each WORD is a tag")
    add("--text", action="append", default=[], help="list what is nearest to this new text")
    add_weighting_argument(parser)
    add("--pretokenized", action="store_true", help="split the texts at whitespace only")
    add("--restrict-vocab", type=int, metavar="N", help="search only the first N keys")
    add("--allowed", metavar="FILE", help="list only these keys, one a line")
    add("--exclude", metavar="FILE", help="list none of these")
    flags.add_supply_argument(parser)
    flags.add_device_argument(parser)
    add_json_argument(parser)
    add = (group := parser.add_argument_group("searching a corpus")).add_argument
    add("--corpus", nargs="+", help="list these documents, with their text; with --documents, only show it")
    add("--column", metavar="COL", action="append", help="the column of text (default: the obvious one)")
    add("--tags", metavar="COL", action="append", help="a column of tags (default: document numbers)")
    add(
        "--input-format",
        choices=("lines", "files", "csv", "tsv", "jsonl", "parquet"),
        help="default: detected",
    )
    flags.add_table_arguments(parser, group)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.corpus.corpus import Corpus
    from embeddings.tasks.querying import KeyList

    _check_usage(arguments)
    allowed, exclude = (
        None if p is None else KeyList.read(p) for p in (arguments.allowed, arguments.exclude)
    )
    reading = {"text": arguments.column, "tags": arguments.tags, "format": arguments.input_format}
    corpus = arguments.corpus and Corpus(arguments.corpus, **reading, **flags.table_settings(arguments))
    search = _in_corpus if arguments.corpus and not arguments.documents else _in_model
    results = search(arguments, corpus, allowed, exclude)
    if arguments.json:
        print_json(results)
        return
    for place, result in enumerate(results):
        print("\n" * (place > 0) + printable(result["query"]))
        print_table(
            ("", f"{item['similarity']:6.3f}", item["key"], _opening(item.get("text") or ""))
            for item in result["neighbours"]
        )


def _in_model(arguments: argparse.Namespace, corpus: Any, allowed: Any, exclude: Any) -> list[Any]:
    from embeddings.models.dense.text_vectors import TextVectors
    from embeddings.models.embedding import infers
    from embeddings.tasks.querying import list_neighbours, text_query, word_query
    from embeddings.tasks.retrieving import add_texts

    model = load_embedder(arguments) if arguments.text or arguments.supply else flags.load_model(arguments)
    is_inferred = bool(arguments.text) and infers(model, arguments.weighting)
    vectors = flags.chosen_vectors(model, arguments, documents=arguments.documents or is_inferred)
    pipeline = None if vectors is getattr(model, "dv", None) else getattr(model, "pipeline", None)
    queries = [word_query(vectors, word, pipeline) for word in arguments.words]
    if arguments.text:
        # Paragraph vectors that learned from token lists have always taken a query as it is typed.
        as_typed = arguments.pretokenized or (is_inferred and not model.pipeline and not corpus)
        embed = TextVectors(model, arguments.weighting, as_typed)
        queries += [text_query(embed, text) for text in arguments.text]
    queries = _summed(arguments, queries, [word_query(vectors, w, pipeline) for w in arguments.negative])
    allowed, exclude = (each and each.keys_in(vectors, pipeline) for each in (allowed, exclude))
    limits = arguments.topn, arguments.device, arguments.restrict_vocab, allowed, exclude
    results = list_neighbours(vectors, queries, *limits)
    if corpus:
        add_texts(results, corpus)
    return results


def _in_corpus(arguments: argparse.Namespace, corpus: Any, allowed: Any, exclude: Any) -> list[Any]:
    from embeddings.models.dense.text_vectors import TextVectors
    from embeddings.tasks.querying import text_query
    from embeddings.tasks.retrieving import search_corpus

    embed = TextVectors(load_embedder(arguments), arguments.weighting, arguments.pretokenized)
    added = [text_query(embed, text) for text in (*arguments.words, *arguments.text)]
    queries = _summed(arguments, added, [text_query(embed, word) for word in arguments.negative])
    return search_corpus(embed, corpus, queries, arguments.topn, arguments.device, allowed, exclude)


def _summed(arguments: argparse.Namespace, added: list[Any], subtracted: list[Any]) -> list[Any]:
    from embeddings.tasks.querying import summed_query

    return [summed_query(added, subtracted)] if arguments.sum or subtracted else added


def _opening(text: str) -> str:
    line = " ".join(text.split(maxsplit=_SHOWN_CHARACTERS)[:_SHOWN_CHARACTERS])
    return line if len(line) <= _SHOWN_CHARACTERS else line[: _SHOWN_CHARACTERS - 3] + "..."


def _check_usage(arguments: argparse.Namespace) -> None:
    from embeddings.scoring.devices.choosing import check_device

    if not (arguments.words or arguments.text):
        raise SettingError("Give at least one word, or a text with --text.")
    whole_number("--topn", arguments.topn, 1)
    searches_corpus = arguments.corpus and not arguments.documents
    if arguments.restrict_vocab is not None:
        whole_number("--restrict-vocab", arguments.restrict_vocab, 1)
        if searches_corpus:
            raise SettingError("--restrict-vocab limits the model's keys. For a corpus, use --allowed.")
    if (arguments.weighting or arguments.pretokenized) and not (arguments.text or searches_corpus):
        raise SettingError("--weighting and --pretokenized apply to texts. Add --text or --corpus.")
    if arguments.weighting and arguments.documents:
        raise SettingError("The model's documents are no means of words. Leave out --weighting.")
    reading = [
        arguments.column,
        arguments.tags,
        arguments.input_format,
        arguments.encoding,
        arguments.delimiter,
    ]
    reading += [arguments.no_header, arguments.errors != "strict", arguments.on_error != "raise"]
    if any(reading) and not arguments.corpus:
        raise SettingError("--column, --tags and the other flags for reading need --corpus.")
    check_device(arguments.device)
