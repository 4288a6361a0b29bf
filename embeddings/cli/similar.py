"""embeddings similar: the nearest words or documents."""

import argparse
from typing import Any

from embeddings._checks import whole_number
from embeddings.cli.device_option import add_device_argument
from embeddings.cli.model_option import add_model_argument, find_key, load_model, vectors_of
from embeddings.cli.output import add_json_argument, print_json, print_table, printable
from embeddings.cli.supply_option import add_supply_argument, load_tokenizing_model
from embeddings.errors import InputError, SettingError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("words", nargs="*", metavar="WORD", help="each gets a list of its own")
    parser.add_argument("--topn", type=int, default=10, metavar="N", help="neighbours in a list (10)")
    parser.add_argument("--sum", action="store_true", help="one list, for the sum of the words")
    parser.add_argument(
        "--negative",
        nargs="+",
        action="extend",
        default=[],
        metavar="WORD",
        help="subtract these from the sum, as in: king woman --negative man",
    )
    parser.add_argument("--documents", action="store_true", help="list documents; each WORD is a tag")
    parser.add_argument(
        "--text", action="append", default=[], help="list the documents or labels nearest to this new text"
    )
    parser.add_argument("--restrict-vocab", type=int, metavar="N", help="search only the first N keys")
    add_supply_argument(parser)
    add_device_argument(parser)
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from embeddings.scoring.devices import check_device
    from embeddings.scoring.neighbours import nearest

    if not (arguments.words or arguments.text):
        raise SettingError("Give at least one word, or a text with --text.")
    whole_number("--topn", arguments.topn, 1)
    if arguments.restrict_vocab is not None:
        whole_number("--restrict-vocab", arguments.restrict_vocab, 1)
    check_device(arguments.device)
    model = (load_tokenizing_model if arguments.text or arguments.supply else load_model)(arguments)
    vectors = vectors_of(model, arguments, documents=arguments.documents or bool(arguments.text))
    pipeline = None if vectors is getattr(model, "dv", None) else getattr(model, "pipeline", None)

    def term(word: str) -> tuple[str, Any, list[int]]:
        """A query's name, its unit vector, and the rows to leave out of its list."""
        key = find_key(vectors, word, pipeline)
        return word, vectors.get_vector(key, norm=True), [vectors.get_index(key, -1)]

    queries = [*map(term, arguments.words), *((text, _infer(model, text), [-1]) for text in arguments.text)]
    if arguments.sum or arguments.negative:
        queries = [_combine(queries, [*map(term, arguments.negative)])]
    names, matrix, own_rows = zip(*queries, strict=True)
    table, exclude = vectors._first_rows(arguments.restrict_vocab), np.array(own_rows)
    exclude[exclude >= len(table)] = -1
    rows, scores = nearest(table, np.array(matrix), arguments.topn, device=arguments.device, exclude=exclude)
    results = [
        {"query": name, "neighbours": _neighbours(vectors.index_to_key, *found)}
        for name, *found in zip(names, rows.tolist(), scores.tolist(), strict=True)
    ]
    if arguments.json:
        print_json(results)
        return
    for place, result in enumerate(results):
        print("\n" * (place > 0) + printable(result["query"]))
        print_table(("", f"{item['similarity']:6.3f}", item["key"]) for item in result["neighbours"])


def _infer(model: Any, text: str) -> Any:
    from embeddings.scoring.norms import unit

    tokens = model.pipeline(text) if model.pipeline else text.split()
    if not any(token in model.wv.key_to_index for token in tokens):
        raise InputError(f"The model knows no word of {text!r:.80}, so that text has no vector.")
    return unit(model.infer_vector(tokens))


def _combine(added: list[Any], subtracted: list[Any]) -> tuple[str, Any, list[int]]:
    name = " - ".join([" + ".join(term[0] for term in added), *(term[0] for term in subtracted)])
    vector = sum(term[1] for term in added) - sum(term[1] for term in subtracted)
    return name, vector, [row for term in added + subtracted for row in term[2]]


def _neighbours(keys: list[Any], rows: list[int], scores: list[float]) -> list[dict[str, Any]]:
    return [{"key": keys[row], "similarity": s} for row, s in zip(rows, scores, strict=True) if row >= 0]
