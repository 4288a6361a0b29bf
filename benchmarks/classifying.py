"""The figures of docs/benchmarks/classifying.md."""

import json
import random
import re
import statistics
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.contenders import read_lines
from benchmarks.measure import in_turn, isolated, main, mean, median, ratio, timed
from embeddings import TextClassifier, load
from embeddings.errors import BlankDocumentWarning

_FASTTEXT_THREADS = 12  # its program's default. With two, its Python package can stop on NaN
_TOKEN = r"\w+|[^\w\s]"


def read_labelled(path):
    """The training and the test texts, with lists of labels. Rows have "text", "split" and "label(s)"."""
    rows = list(map(json.loads, read_lines(path)))
    parts = ([row for row in rows if row["split"] == split] for split in ("train", "test"))
    return [([r["text"] for r in part], [r.get("labels") or [r["label"]] for r in part]) for part in parts]


def _name(path):
    return path.name.partition(".")[0]


def _precision(best, labels):
    return statistics.mean(label in own for label, own in zip(best, labels, strict=True))


def _ours(path, seed):
    warnings.simplefilter("ignore", BlankDocumentWarning)
    train, (texts, labels) = read_labelled(path)
    TextClassifier().fit(train[0][::20], train[1][::20]).predict(texts[:9])  # as the peers' imports, untimed

    def job():
        classifier = TextClassifier(seed=seed).fit(*train)
        return classifier, classifier.classes_[classifier.predict_proba(texts).argmax(axis=1)]

    seconds, (classifier, best) = timed(job)
    figures = classifier.evaluate(texts, labels)
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(small := Path(folder, "small.emb"), max_bytes=1_000_000)
        in_small = load(small).score(texts, labels)
    return {"seconds": seconds, "precision": _precision(best, labels), "small": in_small, **figures}


def _svm(path):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    (known, truth), (texts, labels) = read_labelled(path)
    parts = [TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))]
    if sum(len(text.split()) for text in known) < 100 * len(known):
        parts.append(TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5)))

    def job():
        if all(len(own) == 1 for own in truth):
            return make_pipeline(make_union(*parts), LinearSVC()).fit(known, np.ravel(truth)).predict(texts)
        matrix = (binarizer := MultiLabelBinarizer()).fit_transform(truth)
        model = make_pipeline(make_union(*parts), OneVsRestClassifier(LinearSVC(C=0.25))).fit(known, matrix)
        return binarizer.classes_[model.decision_function(texts).argmax(axis=1)]

    seconds, best = timed(job)
    return {"seconds": seconds, "precision": _precision(best, labels)}


def _fasttext(path, autotune_seconds):
    """Its texts are shuffled, lower-cased and cut at punctuation, as its tutorial advises."""
    import fasttext

    def plain(text):
        return " ".join(re.findall(_TOKEN, text.lower()))

    train, (texts, labels) = read_labelled(path)
    lines = [
        f"{''.join(f'__label__{x} ' for x in own)}{plain(text)}\n" for text, own in zip(*train, strict=True)
    ]
    random.Random(0).shuffle(lines)
    with tempfile.TemporaryDirectory() as folder:
        held, tuning = len(lines) // 10 if autotune_seconds else 0, {}
        Path(folder, "train").write_text("".join(lines[held:]), "utf-8")
        if autotune_seconds:
            Path(folder, "held").write_text("".join(lines[:held]), "utf-8")
            tuning = {"autotuneValidationFile": f"{folder}/held", "autotuneDuration": autotune_seconds}
        seconds, model = timed(
            fasttext.train_supervised, f"{folder}/train", thread=_FASTTEXT_THREADS, verbose=0, **tuning
        )
    best = [own[0].removeprefix("__label__") for own in model.predict(list(map(plain, texts)))[0]]
    return {"seconds": seconds, "precision": _precision(best, [list(map(str, own)) for own in labels])}


def peers(files: list[Path], *, rounds=3, autotune_seconds=60):
    """Precision at 1 and the whole job's time, beside scikit-learn's SVM and fastText.

    The job is to train from raw text and to label the test texts. Each of our rounds has another seed.
    With --autotune-seconds 0, fastText is left out.
    """
    for path in files:
        seeds = iter(range(1, rounds + 1))
        contenders = {
            "ours": lambda path=path, seeds=seeds: isolated(_ours, path, next(seeds)),
            "SVM": partial(isolated, _svm, path),
        }
        ours, svm = in_turn(rounds, contenders).values()
        row = {"set": _name(path), "ours": mean(ours, "precision"), "SVM": mean(svm, "precision")}
        for name, seconds in (("fastText", 0), ("autotuned", autotune_seconds)) if autotune_seconds else ():
            row[name] = isolated(_fasttext, path, seconds)["precision"]
        yield row | {
            "our least": min(run["precision"] for run in ours),
            "in 1 MB": mean(ours, "small"),
            "calibration error": max(run["calibration_error"] for run in ours),
            "our s": median(ours, "seconds"),
            "SVM s": median(svm, "seconds"),
            "times as fast": ratio(svm, ours, "seconds"),
        }


def few_labels(vectors: Path, files: list[Path], *, for_each_label: list[int] = (5, 20)):
    """What word vectors add, with so many training texts for each label on average. Means of three draws."""
    wv = load(vectors)
    for path in files:
        train, test = read_labelled(path)
        rows = [row for row in zip(*train, strict=True) if row[0].strip()]
        for count in for_each_label:
            size = min(len(rows), count * len({label for _, own in rows for label in own}))
            draws = [list(zip(*random.Random(seed).sample(rows, size), strict=True)) for seed in range(3)]
            row = {"set": _name(path), "texts": size}
            for name, given in (("without", None), ("with vectors", wv)):
                runs = [TextClassifier(embeddings=given).fit(*draw).evaluate(*test) for draw in draws]
                row |= {name: mean(runs, "accuracy"), f"calibration {name}": mean(runs, "calibration_error")}
            yield row


def scale(*, texts: list[int] = (100_000, 1_000_000), labels=2000):
    """Time and memory on planted texts of 20 words, of which 3 belong to the label, and a fifth mislead."""
    for count in texts:
        with tempfile.TemporaryDirectory() as folder:
            for name, size in (("train", count), ("test", 10_000)):
                _plant(Path(folder, name), size, labels)
            yield {"texts": count, "labels": labels, **isolated(_fit_file, Path(folder))}


def _plant(path, count, labels):
    chance = np.random.default_rng(count)
    spellings = np.random.default_rng(0).integers(97, 123, (200_000 + 20 * labels, 7), np.uint8)
    words = np.array([bytes(row[: 3 + number % 5]).decode() for number, row in enumerate(spellings)], object)
    truth = chance.integers(labels, size=count)
    owners = np.where(
        chance.random((count, 3)) < 0.2, chance.integers(labels, size=(count, 3)), truth[:, None]
    )
    telling = 200_000 + 20 * owners + chance.integers(20, size=(count, 3))
    common = (200_000 ** chance.random((count, 17))).astype(int)  # by Zipf's law
    ids = chance.permuted(np.hstack([telling, common]), axis=1)
    with open(path, "w") as file:
        file.writelines(f"__label__{y} {' '.join(words[row])}\n" for y, row in zip(truth, ids, strict=True))


def _fit_file(folder):
    seconds, classifier = timed(TextClassifier().fit, folder / "train")
    classifier.save(folder / "classifier.emb")
    figures = classifier.evaluate(folder / "test")
    return {
        "fit s": seconds,
        "accuracy": figures["accuracy"],
        "calibration error": figures["calibration_error"],
        "file MB": (folder / "classifier.emb").stat().st_size / 1e6,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", BlankDocumentWarning)
    main(peers, few_labels, scale)
