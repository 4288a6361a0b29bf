"""The figures of docs/benchmarks/input.md."""

import gc
import gzip
import hashlib
import json
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.contenders import OURS, classes_of, read_lines
from benchmarks.measure import CORES, in_turn, isolated, main, median, ratio, spread, timed
from embeddings import ENGLISH_CONNECTOR_WORDS, Corpus, Phrases, Pipeline, Word2Vec
from embeddings.corpus.encoder import encode
from embeddings.corpus.truncation import select_vocabulary

_WARM_UP = ["load the kernels " * 1_500_000]  # enough words to be counted by a kernel


def speed(*, tokenized: str = None, raw: str = None, pairs=3):
    """From a file to an encoded corpus, against gensim's way to a vocabulary.

    --tokenized is plain text split by spaces, and --raw plain JSON Lines with a field named text.
    """
    if not (tokenized or raw):
        sys.exit("Give --tokenized, --raw or both.")
    for path, cases in ((tokenized, ["pretokenized"]), (raw, ["raw", "raw, with a callable"])):
        if not path:
            continue
        peer = {"gensim": partial(isolated, read_by_gensim, cases[0], path)}  # it is not given the callable
        runs = in_turn(pairs, peer | {case: partial(isolated, read, case, path) for case in cases})
        for case in cases:
            rate = spread(run["words"] / run["seconds"] / 1e6 for run in runs[case])
            yield {"input": case, "M words/s": rate} | _compared(runs[case], runs["gensim"], "seconds")


def threads(corpus: Path, *, pairs=7, workers=CORES):
    """Reading raw text on one thread and on several, in each form of file. It fails if their ids differ.

    The corpus is plain text, and the other forms are made from it.
    """
    with tempfile.TemporaryDirectory() as folder:
        for form, path in _forms_of(corpus, Path(folder)).items():
            sides = {count: partial(isolated, read_on, count, path) for count in (1, workers)}
            one, several = in_turn(pairs, sides).values()
            if len({run["fingerprint"] for run in one + several}) > 1:
                sys.exit(f"The threads read {form} differently.")
            yield {
                "input": form,
                "one thread, s": median(one, "seconds"),
                f"{workers} threads, s": median(several, "seconds"),
                "times as fast": ratio(one, several, "seconds"),
            }


def _forms_of(corpus, folder, files=100):
    lines = read_lines(corpus)
    with open(corpus, "rb") as plain, gzip.open(folder / "text.txt.gz", "wb", 6) as packed:
        shutil.copyfileobj(plain, packed)
    (folder / "text.jsonl").write_text("".join(json.dumps({"text": line}) + "\n" for line in lines))
    (folder / "parts").mkdir()
    for number in range(files):
        part = lines[len(lines) * number // files : len(lines) * (number + 1) // files]
        (folder / "parts" / f"{number:03}.txt").write_text("".join(part), "utf-8")
    return {
        "plain text": corpus,
        f"{files} files": folder / "parts",
        "gzip": folder / "text.txt.gz",
        "JSON Lines": folder / "text.jsonl",
    }


def read_on(workers, path):
    encode(Corpus.from_texts(_WARM_UP))
    seconds, corpus = timed(lambda: encode(Corpus(path), workers=workers))
    return {"seconds": seconds, "fingerprint": corpus.fingerprint + str(corpus.counts.sum())}


def _compared(ours, theirs, key):
    return {
        "seconds": median(ours, key),
        "gensim's seconds": median(theirs, key),
        "ratio": ratio(theirs, ours, key),
    }


def strip_possessive(token):
    """Stands for a user's own step."""
    return token.removesuffix("'s")


def read(case, path):
    encode(Corpus.from_texts(_WARM_UP))
    began = time.perf_counter()
    if case == "pretokenized":
        corpus = encode(Corpus(path, pretokenized=True), workers=CORES)
    else:
        steps = [strip_possessive] if case == "raw, with a callable" else []
        corpus = encode(Corpus(path, text="text", pipeline=Pipeline().then(*steps)), workers=CORES)
    select_vocabulary(corpus.keys, corpus.counts, min_count=5)
    return {"seconds": time.perf_counter() - began, "words": corpus.word_count}


def read_by_gensim(case, path):
    from gensim.utils import simple_preprocess

    model = classes_of("gensim").Word2Vec(vector_size=1)  # so that its tables take no time
    began = time.perf_counter()
    if case == "pretokenized":
        model.build_vocab(corpus_file=path)
    else:
        with open(path, encoding="utf-8") as lines:
            model.build_vocab([simple_preprocess(json.loads(line)["text"]) for line in lines])
    return {"seconds": time.perf_counter() - began}


def phrases(corpus: Path, *, lines: int = None, pairs=3):
    """Learning, freezing and applying phrases, against gensim on the same tokens.

    The corpus is text split by spaces, of which --lines reads only the first lines.
    """
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "corpus.txt")).write_text("".join(read_lines(corpus, lines)), "utf-8")
        contenders = {
            OURS: partial(isolated, phrases_of_lists, OURS, path),
            "stage": partial(isolated, phrases_as_a_stage, path),
            "gensim": partial(isolated, phrases_of_lists, "gensim", path),
        }
        ours, staged, theirs = in_turn(pairs, contenders).values()
    yield {"job": "learn"} | _compared(ours, theirs, "learning")
    yield {"job": "learn and apply"} | _compared(ours, theirs, "whole")
    yield {"job": "as a stage, from the file"} | _compared(staged, theirs, "whole")
    yield {
        "words": ours[0]["words"],
        "phrases": ours[0]["phrases"],
        "same phrases": len({run["digest"] for run in ours + theirs}) == 1,
        "same number of tokens": len({run["tokens"] for run in ours + staged + theirs}) == 1,
    }


def phrases_of_lists(library, path):
    module = classes_of(OURS) if library == OURS else classes_of(library).phrases
    sentences = [line.split() for line in read_lines(path)]

    def job(corpus):
        began = time.perf_counter()
        frozen = module.Phrases(corpus, connector_words=module.ENGLISH_CONNECTOR_WORDS).freeze()
        learning, tokens = time.perf_counter() - began, sum(map(len, frozen[corpus]))
        return frozen, {"learning": learning, "whole": time.perf_counter() - began, "tokens": tokens}

    job(sentences[:1000])  # loads the kernels
    gc.collect()  # or the job would pay for sweeping the lists that were just made
    frozen, result = job(sentences)
    found = sorted(frozen.phrasegrams.items()), list(frozen[sentences[::20]])
    digest = hashlib.sha256(repr(found).encode()).hexdigest()
    return result | {"words": sum(map(len, sentences)), "phrases": len(frozen.phrasegrams), "digest": digest}


def phrases_as_a_stage(path):
    stage = Phrases(connector_words=ENGLISH_CONNECTOR_WORDS)
    encode(Corpus.from_texts(_WARM_UP, pretokenized=True, phrases=stage))
    seconds, corpus = timed(lambda: encode(Corpus(path, pretokenized=True, phrases=stage), workers=CORES))
    return {"whole": seconds, "tokens": corpus.word_count}


def memory(*, words=220_000_000, distinct=20_000_000):
    """Peak private memory on generated files: one line of so many words, and so many distinct tokens."""
    cases = (
        ("one line", _write_one_line, words, None),
        ("distinct", _write_distinct, distinct, distinct // 10),
    )
    for case, write, size, max_vocab_size in cases:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "corpus.txt"), size)
            yield {"input": case, "MB": path.stat().st_size / 1e6} | isolated(count, path, max_vocab_size)


def count(path, max_vocab_size):
    model = Word2Vec(vector_size=1, min_count=1, max_vocab_size=max_vocab_size)  # tiny tables
    model.build_vocab(Corpus(path))
    return {"tokens": model.corpus_total_words, "words kept": len(model.wv)}


def _write_one_line(path, words, distinct=750_000):
    """Words whose frequency falls with their rank. A block of text is written many times over."""
    generator, names = np.random.default_rng(0), np.array([f"w{n:x}" for n in range(distinct)], object)
    ranks = (distinct ** generator.random(4_000_000 - distinct)).astype(int) - 1
    tokens = names[generator.permutation(np.concatenate([ranks, np.arange(distinct)]))].reshape(-1, 50)
    block = "".join(" ".join(row) + " " for row in tokens.tolist()).encode()
    with open(path, "wb") as file:
        for _ in range(words // tokens.size):
            file.write(block)


def _write_distinct(path, distinct):
    with open(path, "w") as file:
        for start in range(0, distinct, 50):
            file.write(" ".join(f"w{n:x}" for n in range(start, start + 50)) + f" the k{start % 5000}\n")


if __name__ == "__main__":
    main(speed, threads, phrases, memory)
