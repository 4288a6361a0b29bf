"""embeddings vocab: count a corpus, and show what truncation would cut."""

import argparse
from typing import Any

from embeddings._checks import whole_number
from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments, read_word_list
from embeddings.cli.printing import add_json_argument, check_output, print_json, print_section


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "corpus",
        nargs="+",
        metavar="CORPUS",
        help="files, directories, globs or URLs; '-' reads standard input",
    )
    add(
        "--min-count",
        type=int,
        metavar="N",
        help="leave out words that occur fewer than N times (default: what train would choose)",
    )
    add(
        "--max-final-vocab",
        type=int,
        metavar="N",
        help="raise the minimum count until at most N words are left",
    )
    add(
        "--max-vocab-size",
        type=int,
        metavar="N",
        help="keep the N most frequent words, and limit the memory used to count them",
    )
    add(
        "--keep-words",
        metavar="FILE",
        help="keep the words in this file, one on each line, however rare they are",
    )
    add(
        "--top",
        type=int,
        default=10,
        metavar="N",
        help="list the N most frequent words that are kept, and that are cut; 0 lists all (default: 10)",
    )
    add(
        "--save",
        metavar="FILE",
        help="save the tokenized corpus, which other commands can then read as CORPUS without parsing",
    )
    add_json_argument(parser)
    add_corpus_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.corpus.encoder import encode
    from embeddings.corpus.inputs import files_of
    from embeddings.corpus.truncation import select_vocabulary
    from embeddings.io.output_guard import CORPUS
    from embeddings.models.effort import min_count_for
    from embeddings.tasks.describing import describe_vocabulary

    top = whole_number("top", arguments.top, 0) or None
    # Before the corpus is read, which may take long.
    least = None if arguments.min_count is None else whole_number("min_count", arguments.min_count, 0)
    if arguments.max_final_vocab is not None:
        whole_number("max_final_vocab", arguments.max_final_vocab, 1)
    keep = read_word_list(arguments.keep_words) if arguments.keep_words else []
    source = corpus_from_arguments(arguments.corpus, arguments)
    if arguments.save:
        check_output(arguments.save, *files_of(source), kinds=[CORPUS])
    corpus = encode(source, tagged=None, max_vocab_size=arguments.max_vocab_size, keep=keep, workers=None)
    vocabulary = select_vocabulary(
        corpus.keys,
        corpus.counts,
        min_count=min_count_for(corpus.word_count) if least is None else least,
        max_final_vocab=arguments.max_final_vocab,
        keep=keep,
        total_words=corpus.word_count,
        allow_empty=corpus.word_count > 0,
    )
    if arguments.save:
        corpus.save(arguments.save)
    summary = describe_vocabulary(corpus, vocabulary, top)
    if arguments.json:
        print_json(summary)
    else:
        _print_summary(summary)


def _print_summary(summary: dict[str, Any]) -> None:
    def coverage(label: object, words: int, tokens: int) -> list[object]:
        return [label, f"{words:,}", f"{tokens:,}", f"{tokens / summary['tokens']:.1%}"]

    print(f"{summary['documents']:,} documents, {summary['sentences']:,} sentences", end="")
    print(f", {summary['skipped_rows']:,} rows skipped" if summary["skipped_rows"] else "")
    pruned = summary["pruned"] or {"words": 0}
    stages = [coverage("all", summary["words"] + pruned["words"], summary["tokens"])]
    if pruned["words"]:
        label = f"max_vocab_size={pruned['max_vocab_size']}"
        stages.append(coverage(label, summary["words"], summary["tokens"] - pruned["tokens"]))
    stages += [coverage(*cut.values()) for cut in summary["cuts"]]
    print_section(["kept after", "words", "tokens", "coverage"], stages)
    by_min_count = (coverage(*row.values()) for row in summary["by_min_count"])
    print_section(["min count", "words", "tokens", "coverage"], by_min_count)
    print_section(["step", "tokens emptied"], ([step, f"{n:,}"] for step, n in summary["emptied"].items()))
    print_section(["most frequent", "count"], ([key, f"{n:,}"] for key, n in summary["top_kept"]))
    print_section(["most frequent cut", "count"], ([key, f"{n:,}"] for key, n in summary["top_cut"]))
