"""embeddings infer: stream new documents through a model or word vectors."""

import argparse

from embeddings._checks import whole_number
from embeddings.cli import flags
from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments
from embeddings.cli.printing import check_output
from embeddings.errors import SettingError

_PASSED_ON = ("weighting", "tags", "nearest", "no_vectors", "device", "json")
_SETTINGS = ("alpha", "min_alpha", "epochs", "seed", "workers")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_model_argument(parser)
    add(
        "corpus",
        nargs="+",
        metavar="CORPUS",
        help="files, directories, globs or URLs; '-' reads standard input",
    )
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="write to this .npy, .csv, .tsv, .jsonl or .parquet file (default: standard output)",
    )
    flags.add_weighting_argument(parser)
    flags.add_supply_argument(parser)
    add("--json", action="store_true", help="print JSON Lines instead of CSV")
    add = parser.add_argument_group("inference, by a dbow or dm model").add_argument
    add(
        "--nearest",
        type=int,
        metavar="N",
        help="also write the model's N nearest tags, with their cosine similarities",
    )
    add("--no-vectors", action="store_true", help="write only the results of --nearest, without the vectors")
    add(
        "--epochs",
        type=int,
        metavar="N",
        help="the number of passes over each document (default: the model's)",
    )
    add("--alpha", type=float, metavar="RATE", help="the initial learning rate (default: the model's)")
    add("--min-alpha", type=float, metavar="RATE", help="the final learning rate (default: the model's)")
    add("--seed", type=int, metavar="N", help="the random seed (default: the model's)")
    add(
        "--workers",
        type=int,
        metavar="N",
        help="the number of threads, which does not change the result (default: one for each usable core)",
    )
    flags.add_device_argument(parser)
    add_corpus_arguments(parser, pipeline=False)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.corpus.inputs import files_of
    from embeddings.io.output_guard import ARRAY, RESULTS
    from embeddings.models.inspection import infers
    from embeddings.scoring.devices.choosing import check_device
    from embeddings.tasks.inferring import is_array_file, write_vectors

    output = None if arguments.output == "-" else arguments.output
    if arguments.nearest is None:
        flags.refuse(arguments, ["no_vectors"], "leaves nothing to write. Add --nearest N.")
        if arguments.device not in ("auto", "cpu"):
            raise SettingError("--device applies to --nearest. Inference itself runs on the CPU.")
    else:
        whole_number("nearest", arguments.nearest, 1)
    if is_array := is_array_file(output):
        flags.refuse(arguments, ["no_vectors"], "leaves nothing for a .npy file. End the name in .csv.")
    check_device(arguments.device)
    corpus = corpus_from_arguments(arguments.corpus, arguments)
    if output:
        check_output(output, arguments.model, *files_of(corpus), kinds=[ARRAY if is_array else RESULTS])
    model = flags.load_vectors(arguments, for_texts=True)
    if not infers(model, arguments.weighting):
        why = "needs inference, by a model trained with --model dbow or dm, and no --weighting. Leave it out."
        flags.refuse(arguments, ["nearest", *_SETTINGS], why)
    write_vectors(model, corpus, output, **flags.values(arguments, *_PASSED_ON, *_SETTINGS))
