"""One training by this package, by gensim or by the fastText program, timed and scored the same way."""

import importlib
import importlib.util
import json
import re
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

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
FASTTEXT_MODELS = {
    "skipgram": ["skipgram", "-maxn", "0"],
    "cbow": ["cbow", "-maxn", "0"],
    "hs": ["skipgram", "-maxn", "0", "-loss", "hs"],
    "subwords": ["skipgram"],
}
_SCORES = ("analogy", "wordsim", "simlex", "accuracy", "nearest_is_itself")
_INFERENCE_EPOCHS = 20
_SHORTEST_FOR_SELF_TEST = 50


def is_document_model(name):
    return MODELS[name][0] == "Doc2Vec"


def new_model(library, name, **settings):
    """gensim has no positional model, so its skip-gram stands beside ours."""
    kind, own = MODELS["skipgram" if name == "positional" and library != OURS else name]
    return getattr(importlib.import_module(OURS if library == OURS else "gensim.models"), kind)(
        **own | settings
    )


def train(library, name, path, settings, score=False, infer=0):
    """`path` is text split at whitespace or, for document models, may be labelled JSON Lines."""
    if library == "fasttext":
        return _train_fasttext(name, path, settings, score)
    warnings.filterwarnings("ignore", ".*have no word that the model knows")
    with tempfile.TemporaryDirectory() as folder:
        splits = None
        if Path(path).suffix == ".jsonl":
            splits, path = read_labelled(path), Path(folder, "train.txt")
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
        "vocabulary_seconds": counted - began,
        "whole_seconds": ended - began,
        "table_mb": table_mb(model),
    }
    if splits and (score or infer):
        result |= _document_scores(library, model, splits, None if score else infer)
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


def word_scores(vectors):
    sets = Path(importlib.util.find_spec("gensim").origin).parent / "test" / "test_data"
    analogy, sections = vectors.evaluate_word_analogies(
        str(sets / "questions-words.txt"), restrict_vocab=30_000
    )
    scores = {"analogy": analogy}
    for half, is_syntactic in (("semantic", False), ("syntactic", True)):
        own = [each for each in sections[:-1] if each["section"].startswith("gram") == is_syntactic]
        right, wrong = (sum(len(each[verdict]) for each in own) for verdict in ("correct", "incorrect"))
        scores[half] = right / max(1, right + wrong)
    for name, file in (("wordsim", "wordsim353.tsv"), ("simlex", "simlex999.txt")):
        scores[name] = float(vectors.evaluate_word_pairs(str(sets / file))[1][0])
    return scores


def mean_scores(runs):
    """A table's cells, for whichever scores these runs have."""
    scores = (score for score in _SCORES if runs and score in runs[0])
    return {score: f"{statistics.mean(run[score] for run in runs):.3f}" for score in scores}


def read_labelled(path):
    """Rows with `split` ("train" or "test"), `label` and `text`, as (tokens, label) by split."""
    splits = {"train": [], "test": []}
    with open(path, encoding="utf-8") as file:
        for row in map(json.loads, file):
            splits[row["split"]].append((re.findall(r"\w+", row["text"].lower()), row["label"]))
    # A blank line in gensim's corpus_file would shift all its later tags.
    splits["train"] = [(words, label) for words, label in splits["train"] if words]
    return splits


def _infer(library, model, documents):
    if library == OURS:
        return model.infer_vectors(documents, epochs=_INFERENCE_EPOCHS)
    return [model.infer_vector(words, epochs=_INFERENCE_EPOCHS) for words in documents]


def _document_scores(library, model, splits, limit):
    """With `limit`, only the speed of inference, on that many documents."""
    test = splits["test"][:: max(1, len(splits["test"]) // limit)] if limit else splits["test"]
    _infer(library, model, [test[0][0]])  # loads compiled code
    began = time.perf_counter()
    inferred = _infer(library, model, [words for words, _ in test])
    result = {"documents_per_second": len(test) / (time.perf_counter() - began)}
    if limit:
        return result

    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    labels = [label for _, label in splits["train"]]
    classifier = LogisticRegression(C=10, max_iter=1000).fit(normalize(model.dv.vectors), labels)
    result["accuracy"] = classifier.score(normalize(inferred), [label for _, label in test])
    if library == OURS:
        long = {
            n: words for n, (words, _) in enumerate(splits["train"]) if len(words) >= _SHORTEST_FOR_SELF_TEST
        }
        nearest, _ = model.dv.search(_infer(library, model, list(long.values())), topn=1)
        result["nearest_is_itself"] = float((nearest[:, 0] == list(long)).mean())
    return result


def _train_fasttext(name, path, settings, score):
    """Training lasts from the program's first report of progress to its last."""
    flags = {"dim": settings["vector_size"], "epoch": settings["epochs"], "thread": settings["workers"]}
    flags |= {"lr": settings.get("alpha", 0.025), "t": settings.get("sample", 1e-3)}
    flags |= {"ws": 5, "neg": 5, "minCount": 5, "input": path}
    with tempfile.TemporaryDirectory() as folder:
        command = ["fasttext", *FASTTEXT_MODELS[name], "-output", f"{folder}/model"]
        command += [str(part) for flag, value in flags.items() for part in (f"-{flag}", value)]
        began, reports = time.perf_counter(), []
        with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as program:
            while output := program.stderr.read1():
                if b"Progress" in output:
                    reports.append(time.perf_counter())
                    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{program.pid}/status").read_text())
                    if b"100.0%" in output and output.endswith(b"\n") and not score:
                        program.kill()  # saving is no part of the measure
        if not reports:
            raise RuntimeError(f"fasttext failed: {' '.join(command)}")
        with open(path, "rb") as file:
            words = sum(len(line.split()) for line in file)
        result = {
            "words_per_second": words * settings["epochs"] / (reports[-1] - reports[0]),
            "training_seconds": reports[-1] - reports[0],
            "whole_seconds": reports[-1] - began,
            "peak_mb": int(peak[1]) * 1024 / 1e6 if peak else 0,
        }
        if score:
            result |= word_scores(importlib.import_module(OURS).load(f"{folder}/model.vec"))
    return result
