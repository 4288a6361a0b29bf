"""embeddings similar: the nearest words or documents."""

import argparse

from embeddings.cli import flags
from embeddings.cli.printing import add_json_argument, opening, print_json, print_table
from embeddings.errors import SettingError
from embeddings.io.tables.escaping import printable

_FORMATS = ("lines", "files", "csv", "tsv", "jsonl", "parquet")
_READING = ("column", "tags", "input_format", "encoding", "errors", "delimiter", "no_header", "on_error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_model_argument(parser)
    add("words", nargs="*", metavar="WORD", help="the words to look up; each gets its own list of neighbours")
    add("--topn", type=int, default=10, metavar="N", help="the number of neighbours to list (default: 10)")
    add("--sum", action="store_true", help="print one list, for the sum of the words' vectors")
    described = "subtract these words from the sum, as in: king woman --negative man"
    add("--negative", nargs="+", action="extend", default=[], metavar="WORD", help=described)
    add(
        "--documents",
        action="store_true",
        help="list the nearest documents of a dbow or dm model; each WORD is then a tag",
    )
    add("--text", action="append", default=[], help="list the nearest words or documents to this text")
    flags.add_weighting_argument(parser)
    add("--pretokenized", action="store_true", help="split the texts at whitespace only")
    add("--restrict-vocab", type=int, metavar="N", help="search only the first N keys")
    add("--allowed", metavar="FILE", help="list only the keys in this file, one on each line")
    add("--exclude", metavar="FILE", help="never list the keys in this file, one on each line")
    flags.add_supply_argument(parser)
    flags.add_device_argument(parser)
    add_json_argument(parser)
    add = parser.add_argument_group("searching a corpus").add_argument
    add(
        "--corpus",
        nargs="+",
        help="index this corpus with the model and search it; with --documents, use it only to show each "
        "document's text",
    )
    add("--column", metavar="COL", action="append", help="the column that holds the text (default: detected)")
    add(
        "--tags",
        metavar="COL",
        action="append",
        help="a column that holds each document's tag (default: documents are numbered from 0)",
    )
    add("--input-format", choices=_FORMATS, help="the format of the corpus (default: detected)")
    flags.add_table_arguments(parser, add)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.corpus.corpus import Corpus
    from embeddings.tasks.querying import Question, add_texts, search_corpus, search_model

    if not (arguments.words or arguments.text):
        raise SettingError("Give at least one word, or a text with --text.")
    if in_corpus := bool(arguments.corpus) and not arguments.documents:
        flags.refuse(arguments, ["restrict_vocab"], "limits the model's keys. For a corpus, use --allowed.")
        flags.refuse(
            arguments, ["negative"], "subtracts from a vector, and a corpus is searched by words too."
        )
    elif not arguments.text:
        flags.refuse(arguments, ["weighting", "pretokenized"], "applies to texts. Add --text or --corpus.")
    if arguments.documents:
        flags.refuse(arguments, ["weighting"], "gives means of words, unlike --documents. Leave it out.")
    if not arguments.corpus:
        flags.refuse(arguments, _READING, "says how to read a corpus. Add --corpus.")
    question = Question(**flags.fields(arguments, Question))
    reading = {"text": arguments.column, "tags": arguments.tags, "format": arguments.input_format}
    corpus = arguments.corpus and Corpus(arguments.corpus, **reading, **flags.table_settings(arguments))
    model = flags.load_vectors(arguments, for_texts=bool(in_corpus or arguments.text or arguments.supply))
    results = search_corpus(model, question, corpus) if in_corpus else search_model(model, question)
    if corpus and not in_corpus:
        add_texts(results, corpus)
    if arguments.json:
        print_json(results)
        return
    for place, result in enumerate(results):
        print("\n" * (place > 0) + printable(result["query"]))
        print_table(
            ("", f"{item['similarity']:6.3f}", item["key"], opening(item.get("text") or ""))
            for item in result["neighbours"]
        )
