"""From a file to an encoded corpus, against gensim's way to a vocabulary.

python -m benchmarks.reading --tokenized wiki.txt --raw posts.jsonl
"""

import argparse
import json
import time

from benchmarks.measure import format_spread, isolated, report, spread


def strip_possessive(token):
    """Stands for a user's own step."""
    return token.removesuffix("'s")


def ours(case, path):
    from embeddings import Corpus, Pipeline
    from embeddings.corpus.encoder import encode
    from embeddings.corpus.truncation import select_vocabulary

    encode(Corpus.from_texts(["load the kernels " * 10_000]))
    started = time.perf_counter()
    if case == "pretokenized":
        source = Corpus(path, pretokenized=True)
    else:
        steps = [strip_possessive] if case == "raw, with a callable" else []
        source = Corpus(path, text="text", pipeline=Pipeline().then(*steps))
    corpus = encode(source)
    select_vocabulary(corpus.keys, corpus.counts, min_count=5)
    return {"seconds": time.perf_counter() - started, "words": corpus.word_count}


def peer(case, path):
    from gensim.models import Word2Vec
    from gensim.utils import simple_preprocess

    model = Word2Vec(vector_size=1)  # so that its tables take no time
    started = time.perf_counter()
    if case == "pretokenized":
        model.build_vocab(corpus_file=path)
    else:
        with open(path, encoding="utf-8") as lines:
            model.build_vocab([simple_preprocess(json.loads(line)["text"]) for line in lines])
    return {"seconds": time.perf_counter() - started, "words": model.corpus_total_words}


def compare(cases, path, pairs):
    """The cases share the peer's runs: gensim is not given the callable."""
    runs = [
        (isolated(peer, cases[0], path), [isolated(ours, case, path) for case in cases]) for _ in range(pairs)
    ]
    return {
        case: {
            "words_per_second": spread(own[n]["words"] / own[n]["seconds"] / 1e6 for _, own in runs),
            "seconds": spread(own[n]["seconds"] for _, own in runs),
            "gensim_seconds": spread(theirs["seconds"] for theirs, _ in runs),
            "ratio": spread(theirs["seconds"] / own[n]["seconds"] for theirs, own in runs),
        }
        for n, case in enumerate(cases)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenized", help="a plain text file, split by spaces")
    parser.add_argument("--raw", help="a plain JSON Lines file with a field named text")
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    results = {}
    if arguments.tokenized:
        results |= compare(["pretokenized"], arguments.tokenized, arguments.pairs)
    if arguments.raw:
        results |= compare(["raw", "raw, with a callable"], arguments.raw, arguments.pairs)
    if not results:
        parser.error("give --tokenized, --raw or both")
    rows = [
        [case, *(format_spread(values, 2) for values in figures.values())]
        for case, figures in results.items()
    ]
    report([["text", "M words/s", "seconds", "gensim's seconds", "ratio"], *rows], results, arguments.json)


if __name__ == "__main__":
    main()
