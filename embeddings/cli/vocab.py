"""embeddings vocab: count a corpus, and show what truncation would cut."""

import argparse
from typing import TYPE_CHECKING, Any

from embeddings._checks import whole_number
from embeddings.cli.corpus_options import add_corpus_arguments, corpus_from_arguments, read_word_list
from embeddings.cli.output import add_json_argument, check_output, print_json, print_table

if TYPE_CHECKING:
    from embeddings.corpus.encoded import EncodedCorpus
    from embeddings.corpus.vocabulary import Vocabulary

_MIN_COUNTS = (1, 2, 3, 5, 10, 20, 50, 100)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpus", nargs="+", metavar="CORPUS", help="files, folders, globs or URLs; - for standard input")
    add("--min-count", type=int, default=5, metavar="N", help="cut rarer words (default: 5)")
    add("--max-final-vocab", type=int, metavar="N", help="raise the minimum count until N words are left")
    add("--max-vocab-size", type=int, metavar="N", help="count in bounded memory, keeping N words")
    add("--keep-words", metavar="FILE", help="never cut these, a word a line")
    add(
        "--top",
        type=int,
        default=10,
        metavar="N",
        help="words to list, kept and cut; 0 for all (default: 10)",
    )
    add("--save", metavar="FILE", help="store the encoded corpus, which other commands take as CORPUS")
    add_json_argument(parser)
    add_corpus_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from embeddings.corpus.encoding import encode
    from embeddings.corpus.vocabulary import select_vocabulary

    top = whole_number("--top", arguments.top, 0) or None
    whole_number("--min-count", arguments.min_count, 0)
    if arguments.max_final_vocab is not None:
        whole_number("--max-final-vocab", arguments.max_final_vocab, 1)
    if arguments.save:
        check_output(arguments.save, *arguments.corpus, arguments.keep_words)
    keep = read_word_list(arguments.keep_words) if arguments.keep_words else []
    source = corpus_from_arguments(arguments.corpus, arguments)
    corpus = encode(source, tagged=None, max_vocab_size=arguments.max_vocab_size, keep=keep)
    vocabulary = select_vocabulary(
        corpus.keys,
        corpus.counts,
        min_count=arguments.min_count,
        max_final_vocab=arguments.max_final_vocab,
        keep=keep,
        total_words=corpus.word_count,
        allow_empty=corpus.word_count > 0,
    )
    if arguments.save:
        corpus.save(arguments.save)
    summary = _summarize(corpus, vocabulary, top)
    if arguments.json:
        print_json(summary)
    else:
        _print_summary(summary)


def _summarize(corpus: "EncodedCorpus", vocabulary: "Vocabulary", top: int | None) -> dict[str, Any]:
    import numpy as np

    counts, kept = corpus.counts, set(vocabulary.keys)
    cut = np.flatnonzero([key not in kept for key in corpus.keys])
    cut = cut[np.argsort(-counts[cut], kind="stable")[:top]]
    return {
        "documents": corpus.document_count,
        "sentences": int(np.count_nonzero(np.diff(corpus.sentence_starts))),
        **vocabulary.report,
        "coverage": vocabulary.report["kept_tokens"] / corpus.word_count,
        "by_min_count": [
            {
                "min_count": least,
                "words": int((counts >= least).sum()),
                "tokens": int(counts[counts >= least].sum()),
            }
            for least in _MIN_COUNTS
        ],
        "emptied": corpus.report.get("emptied", {}),
        "skipped_rows": corpus.report.get("skipped_rows", 0),
        "pruned": corpus.report.get("pruned"),
        "top_kept": list(zip(vocabulary.keys[:top], vocabulary.counts[:top].tolist(), strict=True)),
        "top_cut": [(corpus.keys[id], int(counts[id])) for id in cut.tolist()],
    }


def _print_summary(summary: dict[str, Any]) -> None:
    def coverage(label: Any, words: int, tokens: int) -> list[Any]:
        return [label, f"{words:,}", f"{tokens:,}", f"{tokens / summary['tokens']:.1%}"]

    print(f"{summary['documents']:,} documents, {summary['sentences']:,} sentences", end="")
    print(f", {summary['skipped_rows']:,} rows skipped" if summary["skipped_rows"] else "")
    pruned = summary["pruned"] or {"words": 0}
    stages = [coverage("all", summary["words"] + pruned["words"], summary["tokens"])]
    if pruned["words"]:
        label = f"max_vocab_size={pruned['max_vocab_size']}"
        stages.append(coverage(label, summary["words"], summary["tokens"] - pruned["tokens"]))
    stages += [coverage(*cut.values()) for cut in summary["cuts"]]
    tables = {
        ("kept after", "words", "tokens", "coverage"): stages,
        ("min count", "words", "tokens", "coverage"): [
            coverage(*row.values()) for row in summary["by_min_count"]
        ],
        ("step", "tokens emptied"): [[step, f"{count:,}"] for step, count in summary["emptied"].items()],
        ("most frequent", "count"): [[key, f"{count:,}"] for key, count in summary["top_kept"]],
        ("most frequent cut", "count"): [[key, f"{count:,}"] for key, count in summary["top_cut"]],
    }
    for header, rows in tables.items():
        if rows:
            print()
            print_table([header, *rows])
