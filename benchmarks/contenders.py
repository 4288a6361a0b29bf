"""This package, gensim and the fastText program, given the same input, and timed and scored the same way."""

import importlib
import importlib.util
import itertools
import json
import lzma
import re
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Literal

from benchmarks.measure import in_turn, isolated, status_mb, timed

OURS = "embeddings"
# By name: the class, and its settings beyond the defaults, which both libraries share.
MODELS = {
    "skipgram": ("Word2Vec", {"sg": 1}),
    "cbow": ("Word2Vec", {"sg": 0}),
    "hs": ("Word2Vec", {"sg": 1, "hs": 1, "negative": 0}),
    "subwords": ("FastText", {"sg": 1}),
    "positional": ("PositionalCBOW", {"effort": "quick"}),
    "dbow": ("Doc2Vec", {"dm": 0}),
    "dm": ("Doc2Vec", {"dm": 1}),
    "dbow-words": ("Doc2Vec", {"dm": 0, "dbow_words": 1}),
}
Model = Literal[*MODELS]
_FASTTEXT_MODELS = {"cbow": ["cbow", "-maxn", "0"], "subwords": ["skipgram"]}
_INFERENCE_EPOCHS, _TIMED_DOCUMENTS = 20, 1000


def beside_gensim(pairs, function, *args):
    """Our runs and gensim's of `function(library, *args)`, in turn and each in a process of its own."""
    sides = {library: partial(isolated, function, library, *args) for library in (OURS, "gensim")}
    return in_turn(pairs, sides).values()


def classes_of(library):
    return importlib.import_module(OURS if library == OURS else "gensim.models")


def is_document_model(name):
    return MODELS[name][0] == "Doc2Vec"


def new_model(library, name, **settings):
    """gensim has no positional model, so its skip-gram stands beside ours."""
    kind, own = MODELS["skipgram" if name == "positional" and library != OURS else name]
    return getattr(classes_of(library), kind)(**own | settings)


def compile_kernels(name, size):
    """Fill the compile cache, as any earlier run would have."""
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        # Enough text, and enough different words, for the kernels that real corpora get.
        lines = (" ".join(f"w{(line * 31 + place) % 5000}" for place in range(20)) for line in range(15_000))
        print(*lines, sep="\n", file=file, flush=True)
        isolated(train, OURS, name, file.name, {"vector_size": size, "sample": 0, "workers": 2})


def train(library, name, path, settings, score=False):
    """`path` is text split at whitespace or, for document models, may be labelled JSON Lines."""
    if library == "fasttext":
        return _train_fasttext(name, path, settings)
    warnings.filterwarnings("ignore", ".*have no word that the model knows")
    with tempfile.TemporaryDirectory() as folder:
        splits = None
        if Path(path).suffix == ".jsonl":
            splits, path = _read_labelled(path), Path(folder, "train.txt")
            path.write_text("".join(" ".join(words) + "\n" for words, _ in splits["train"]), "utf-8")
        began = time.perf_counter()
        model = new_model(library, name, **settings)
        model.build_vocab(corpus_file=str(path))
        counted = time.perf_counter()
        totals = {"total_words": model.corpus_total_words, "total_examples": model.corpus_count}
        model.train(corpus_file=str(path), epochs=model.epochs, **totals)
        ended = time.perf_counter()
    result = {
        "words_per_second": model.corpus_total_words * model.epochs / (ended - counted),
        "training_seconds": ended - counted,
        "whole_seconds": ended - began,
        "table_mb": table_mb(model),
    }
    if splits:
        result |= _accuracy(library, model, splits) if score else _inference_speed(library, model, splits)
    elif score:
        result |= word_scores(model.wv)
    return result


def table_mb(model):
    places = [
        (model, "syn1neg"),
        (model, "syn1"),
        (model, "input_rows"),
        (getattr(model, "dv", None), "vectors"),
    ]
    places += [(model.wv, name) for name in ("vectors", "vectors_vocab", "vectors_ngrams")]
    return sum(getattr(owner, name).nbytes for owner, name in places if hasattr(owner, name)) / 1e6


def standard_set(name):
    """A file of gensim's wheel. Importing gensim would add to our peak memory."""
    return str(Path(importlib.util.find_spec("gensim").origin).parent / "test" / "test_data" / name)


def word_scores(vectors):
    analogy, sections = vectors.evaluate_word_analogies(standard_set("questions-words.txt"), 30_000)
    scores = {"analogy": analogy}
    for half, is_syntactic in (("semantic", False), ("syntactic", True)):
        own = [each for each in sections[:-1] if each["section"].startswith("gram") == is_syntactic]
        right, wrong = (sum(len(each[verdict]) for each in own) for verdict in ("correct", "incorrect"))
        scores[half] = right / max(1, right + wrong)
    for name, file in (("wordsim", "wordsim353.tsv"), ("simlex", "simlex999.txt")):
        scores[name] = float(vectors.evaluate_word_pairs(standard_set(file))[1][0])
    return scores


def load_vectors(path):
    """Of a model or a vector file."""
    loaded = classes_of(OURS).load(path)
    return getattr(loaded, "wv", loaded)


def read_lines(path, limit=None):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as file:
        return list(itertools.islice(file, limit))


def _read_labelled(path):
    """Rows with `split` ("train" or "test"), `label` and `text`, as (tokens, label) by split."""
    splits = {"train": [], "test": []}
    with open(path, encoding="utf-8") as file:
        for row in map(json.loads, file):
            splits[row["split"]].append((re.findall(r"\w+", row["text"].lower()), row["label"]))
    # A blank line in gensim's corpus_file would shift all its later tags.
    splits["train"] = [(words, label) for words, label in splits["train"] if words]
    return splits


def _infer(library, model, rows):
    documents = [words for words, _ in rows]
    if library == OURS:
        return model.infer_vectors(documents, epochs=_INFERENCE_EPOCHS)
    return [model.infer_vector(words, epochs=_INFERENCE_EPOCHS) for words in documents]


def _inference_speed(library, model, splits):
    test = splits["test"][:: max(1, len(splits["test"]) // _TIMED_DOCUMENTS)]
    _infer(library, model, test[:1])  # loads compiled code
    seconds, _ = timed(_infer, library, model, test)
    return {"documents_per_second": len(test) / seconds}


def _accuracy(library, model, splits):
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    labels = {split: [label for _, label in rows] for split, rows in splits.items()}
    classifier = LogisticRegression(C=10, max_iter=1000).fit(normalize(model.dv.vectors), labels["train"])
    return {"accuracy": classifier.score(normalize(_infer(library, model, splits["test"])), labels["test"])}


def _train_fasttext(name, path, settings):
    """Training lasts from the program's first report of progress to its last."""
    flags = {"dim": settings["vector_size"], "epoch": settings["epochs"], "thread": settings["workers"]}
    flags |= {"lr": settings["alpha"], "t": settings["sample"]}
    flags |= {"ws": 5, "neg": 5, "minCount": 5, "input": path}
    with tempfile.TemporaryDirectory() as folder:
        command = ["fasttext", *_FASTTEXT_MODELS[name], "-output", f"{folder}/model"]
        command += [str(part) for flag, value in flags.items() for part in (f"-{flag}", value)]
        reports, peak = [], 0
        with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as program:
            while output := program.stderr.read1():
                if b"Progress" in output:
                    reports.append(time.perf_counter())
                    peak = max(peak, status_mb("VmHWM", program.pid))
        if not reports:
            raise RuntimeError(f"fasttext failed: {' '.join(command)}")
        scores = word_scores(load_vectors(f"{folder}/model.vec"))
    return {"training_seconds": reports[-1] - reports[0], "peak_mb": peak} | scores
