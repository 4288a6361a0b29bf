"""Learning, freezing and applying phrases, against gensim on the same tokens.

python -m benchmarks.phrases wiki.txt
"""

import argparse
import gc
import hashlib
import importlib
import itertools
import tempfile
import time
from pathlib import Path

from benchmarks.measure import format_spread, isolated, report, spread

# Each of our jobs, and the job of gensim's that it is held against. Its lists are in memory throughout.
JOBS = {
    "learn": "learn",
    "learn and apply": "learn and apply",
    "as a stage, from the file": "learn and apply",
}


def on_lists(module, path):
    library = importlib.import_module(module)
    with open(path, encoding="utf-8") as file:
        sentences = [line.split() for line in file]

    def job(corpus):
        started = time.perf_counter()
        frozen = library.Phrases(corpus, connector_words=library.ENGLISH_CONNECTOR_WORDS).freeze()
        learned = time.perf_counter()
        tokens = sum(map(len, frozen[corpus]))
        return frozen, tokens, learned - started, time.perf_counter() - started

    job(sentences[:1000])  # loads the kernels
    gc.collect()  # or the job would pay for sweeping the lists that were just made
    frozen, tokens, learning, whole = job(sentences)
    digest = hashlib.sha256(repr(sorted(frozen.phrasegrams.items())).encode())
    for sentence in frozen[sentences[::20]]:
        digest.update(repr(sentence).encode())
    outcome = {"phrases": len(frozen.phrasegrams), "tokens": tokens, "digest": digest.hexdigest()}
    return {"learn": learning, "learn and apply": whole, "words": sum(map(len, sentences)), **outcome}


def as_a_stage(path):
    from embeddings import ENGLISH_CONNECTOR_WORDS, Corpus, Phrases
    from embeddings.corpus.encoder import encode

    settings = {"pretokenized": True, "phrases": Phrases(connector_words=ENGLISH_CONNECTOR_WORDS)}
    encode(Corpus.from_texts(["load the kernels " * 10_000], **settings))
    started = time.perf_counter()
    tokens = encode(Corpus(path, **settings)).word_count
    return {"as a stage, from the file": time.perf_counter() - started, "stage_tokens": tokens}


def one_pair(path):
    own = isolated(on_lists, "embeddings", path) | isolated(as_a_stage, path)
    theirs = isolated(on_lists, "gensim.models.phrases", path)
    own["same"] = (
        own["digest"] == theirs["digest"] and own["tokens"] == own["stage_tokens"] == theirs["tokens"]
    )
    return own, theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a plain text file, split by spaces")
    parser.add_argument("--lines", type=int, help="read only the first lines")
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--json", metavar="FILE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, open(arguments.corpus, "rb") as file:
        (path := Path(folder, "corpus.txt")).write_bytes(b"".join(itertools.islice(file, arguments.lines)))
        runs = [one_pair(path) for _ in range(arguments.pairs)]
    jobs = {
        job: {
            "seconds": spread(own[job] for own, _ in runs),
            "gensim_seconds": spread(theirs[peer] for _, theirs in runs),
            "ratio": spread(theirs[peer] / own[job] for own, theirs in runs),
        }
        for job, peer in JOBS.items()
    }
    same, first = all(own["same"] for own, _ in runs), runs[0][0]
    rows = [[job, *(format_spread(value, 2) for value in figures.values())] for job, figures in jobs.items()]
    report([["job", "seconds", "gensim's seconds", "ratio"], *rows], jobs | {"same": same}, arguments.json)
    print(f"{first['words']:,} words, {first['phrases']:,} phrases. The same as gensim's: {same}")


if __name__ == "__main__":
    main()
