"""embeddings index: from a corpus to a saved index."""

import argparse
import logging
from typing import TYPE_CHECKING

from embeddings.cli import flags
from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments, pairs_from_arguments
from embeddings.cli.printing import add_json_argument, check_output, print_json
from embeddings.errors import SettingError
from embeddings.io.output_guard import INDEX
from embeddings.models.settings import SETTINGS

if TYPE_CHECKING:
    from embeddings.corpus.corpus import Corpus
    from embeddings.models.index.text_index import TextIndex

logger = logging.getLogger(__name__)

_TRAINING = ("pairs", "vector_size", "seed", "workers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CORPUS... -o INDEX [options]"
    add = parser.add_argument
    add(
        "corpus",
        nargs="*",
        metavar="CORPUS",
        help="files, directories, globs or URLs; '-' reads standard input",
    )
    add("-o", "--output", metavar="INDEX", required=True, help="where to save the index")
    flags.add_model_argument(
        parser,
        "--encoder",
        help="turn texts into vectors with this model or vector file, rather than train an encoder",
    )
    add("--continue", dest="continued", metavar="INDEX", help="add the corpus to this existing index")
    add(
        "--remove",
        metavar="FILE",
        help="with --continue, first remove the documents whose tags are in this file, one on each line",
    )
    flags.add_supply_argument(parser)
    add_json_argument(parser)
    group = parser.add_argument_group("training the encoder; for more settings, use `train --model encoder`")
    for name in _TRAINING:
        row = SETTINGS[name]
        flag = f"--{name.replace('_', '-')}"
        group.add_argument(flag, type=row.type.parse, metavar=row.type.metavar, help=row.help)
    add_corpus_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.corpus.inputs import files_of

    if not (arguments.corpus or (arguments.continued and arguments.remove)):
        raise SettingError("Name the CORPUS to index: files, folders, or - for standard input.")
    corpus = corpus_from_arguments(arguments.corpus, arguments)
    inputs = [*files_of(corpus), *flags.values(arguments, "model", "pairs", "remove", "stop_words").values()]
    check_output(arguments.output, *inputs, kinds=[INDEX])
    index = _continued(arguments, corpus) if arguments.continued else _new(arguments, corpus)
    index.save(arguments.output)
    logger.info("Saved an index of %s documents to %s.", f"{len(index):,}", arguments.output)
    if arguments.json:
        print_json({"documents": len(index)})


def _new(arguments: argparse.Namespace, corpus: "Corpus") -> "TextIndex":
    from embeddings.models.index.text_index import TextIndex

    flags.refuse(arguments, ["remove"], "applies only with --continue. Leave it out.")
    if arguments.model is None:
        flags.refuse(
            arguments, ["supply", *flags.OF_FOREIGN_FILES], "applies only with --encoder. Leave it out."
        )
    encoder = arguments.model and flags.load_vectors(arguments, for_texts=True)
    training = {
        name: value for name, value in flags.values(arguments, *_TRAINING).items() if value is not None
    }
    return TextIndex(corpus, encoder=encoder, **training | pairs_from_arguments(arguments))


def _continued(arguments: argparse.Namespace, corpus: "Corpus") -> "TextIndex":
    from embeddings.tasks.querying import KeyList

    if arguments.model is not None:
        raise SettingError("With --continue the index keeps its encoder. Leave out --encoder.")
    flags.refuse(arguments, [*_TRAINING, *flags.OF_FOREIGN_FILES], "is for a new index. Leave it out.")
    index = flags.load_index(arguments.continued, arguments.supply, prefer_map=False)  # it may be replaced
    if arguments.remove:
        index.remove(KeyList(arguments.remove).typed)
    if arguments.corpus:
        index.add(corpus)
    return index
