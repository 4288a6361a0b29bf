"""What release 0.2.0 stored, with what it answered.

Run with that release's code, in an empty folder, this module wrote tests/data/release2. Its one argument is
the folder of release 0.1.0, which fitted the classifiers named first-*. The files are never written again.
"""

import contextlib
import csv
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

from embeddings import (
    Corpus,
    DenseModel,
    Doc2Vec,
    FastText,
    KeyedVectors,
    Phrases,
    Pipeline,
    PositionalCBOW,
    TaggedDocument,
    TextVectorizer,
    Word2Vec,
    load,
    text,
)
from tests.released.format2 import SMALL
from tests.released.samples import DOCUMENTS, ROWS, TEXTS, TOKENS, answers, own_scorer

FOLDER = Path(__file__).parents[1] / "data" / "release2"
LABELS = ["fruit", "tools"] * (len(TEXTS) // 2)
NEW_TEXTS = ["Apples and the Pear, the plums", "The Saw drills a Power Tool", "the AXE, the apple, the Wine"]
SCRIPTS = {
    "chinese": ["北京 是 中国 的 首都", "上海 是 中国 的 城市", "我爱北京"],
    "thai": ["ฉัน ดื่ม น้ำ ทุก วัน", "เขา ทำงาน ทุก วัน", "ฉันกินข้าว"],
}
MORE_TOKENS = [["kiwi", "apple", "fig", "pear"], ["file", "saw", "axe"]] * 6
# For each classifier: the file of its vectors, and its weighting.
CLASSIFIERS = {
    "sif": ("word2vec.emb", "sif"),
    "mean": ("word2vec.emb", "mean"),
    "default": ("word2vec.emb", None),
    "subwords": ("fasttext.emb", "sif"),
    "positional": ("positional.emb", "sif"),
    "inference": ("doc2vec-dbow.emb", None),
    "dm-mean": ("doc2vec-dm.emb", "mean"),
    "stemmed": ("stemmed.emb", "sif"),
    "stemmed-wv": ("stemmed-wv.emb", "sif"),
    "stemmed-wv-mean": ("stemmed-wv.emb", "mean"),
    "cased-file": ("cased.vec", "sif"),
    "cased-file-mean": ("cased.vec", "mean"),
}
OF_FIRST_RELEASE = {"first-cased-file": "cased.vec", "first-stemmed-wv": "stemmed-wv.emb"}


def stopper(epochs):
    def score(model):
        if len(model.history) == epochs:
            raise InterruptedError
        return len(model.history)

    return score


def first_run(folder, stop_at=None, **more):
    return Word2Vec(Corpus("lines.txt"), **SMALL, validation=stopper(stop_at), checkpoint=folder, **more)


def piped_run(folder, stop_at=None, **more):
    documents = iter(TOKENS if stop_at else [])
    return Word2Vec(documents, sg=1, **SMALL, validation=stopper(stop_at), checkpoint=folder, **more)


def update_run(folder, stop_at=None, **more):
    model = load("word2vec.emb")
    stop_at = stop_at and stop_at + len(model.history)
    model.update(MORE_TOKENS, validation=stopper(stop_at), checkpoint=folder, **more)
    return model


RUNS = {"run-first": first_run, "run-piped": piped_run, "run-update": update_run}


def told(value):
    """answers(), and what it makes of new texts."""
    if isinstance(value, TextVectorizer):
        return {"rows": value.transform(NEW_TEXTS).tolist()}
    found = answers(value)
    if getattr(value, "pipeline", None) and hasattr(value, "embed") and hasattr(value, "wv"):
        lines = [*NEW_TEXTS, *SCRIPTS["chinese"], *SCRIPTS["thai"]]
        known = [line for line in lines if any(word in value.wv for word in value.pipeline(line))]
        found |= {"tokens": list(map(value.pipeline, lines)), "embedded": value.embed(known).tolist()}
    return found


def _models():
    def raw(**how):
        return Corpus.from_texts(TEXTS, **how)

    stemming = Pipeline().then(text.Stem())
    updated = Word2Vec(raw(), **SMALL)
    updated.update(MORE_TOKENS)
    frozen = Word2Vec([*TOKENS, *MORE_TOKENS], pretrained=updated, freeze=["apple"], **SMALL)
    Path("baskets.csv").write_text("user,item\n" + "".join(f"{n // 4},{n * n % 11}\n" for n in range(60)))
    numbered = [TaggedDocument(words, [number]) for number, words in enumerate(TOKENS)]
    return {
        "word2vec": Word2Vec(raw(), sg=1, **SMALL),
        "word2vec-hs": Word2Vec(TOKENS, hs=1, negative=0, **SMALL),
        "word2vec-updated": updated,
        "word2vec-frozen": frozen,
        "word2vec-log": Word2Vec(Corpus("baskets.csv", text="item", group_by="user"), **SMALL),
        "word2vec-phrases": Word2Vec(raw(phrases=Phrases(min_count=2, threshold=0.3)), **SMALL),
        "stemmed": Word2Vec(raw(pipeline=stemming), sg=1, **SMALL),
        "fasttext": FastText(raw(), bucket=30, **SMALL),
        "doc2vec-dm": Doc2Vec(DOCUMENTS, **SMALL),
        "doc2vec-dbow": Doc2Vec(raw(tags=range(len(TEXTS))), dm=0, **SMALL),
        "doc2vec-dbow-words": Doc2Vec(numbered, dm=0, dbow_words=1, **SMALL),
        "positional": PositionalCBOW(raw(), **SMALL),
    } | {name: Word2Vec(Corpus.from_texts(lines * 4), **SMALL) for name, lines in SCRIPTS.items()}


def _savable(models):
    cased = KeyedVectors(4)
    cased.add_vectors(sorted(["Apple", "Pear", "Saw", "The", *models["word2vec"].wv.index_to_key]), ROWS[:15])
    cased.export("cased.vec")
    phrases = Phrases(TOKENS, min_count=2, threshold=0.3, connector_words=["the"])
    return {
        "stemmed-wv": models["stemmed"].wv,
        "fasttext-wv": models["fasttext"].wv,
        "positional-wv": models["positional"].wv,
        "doc2vec-dv": models["doc2vec-dm"].dv,
        "cased": load("cased.vec"),
        "phrases": phrases,
        "phrases-frozen": phrases.freeze(),
        "dense": DenseModel.fit(ROWS, ROWS[:, 0] > 0, hidden=3, epochs=3),
    }


def _only_pickled(models):
    Corpus("posts.csv", tags="label", pipeline=Pipeline().then(text.Stem())).save("encoded.corpus")
    return {
        "pipeline": Pipeline(),
        "phrases-own-scorer": Phrases(TOKENS, min_count=2, threshold=0.5, scoring=own_scorer),
        "corpus-lines": Corpus("lines.txt"),
        "corpus-table": Corpus("posts.csv", text="text", tags="label", where={"label": "fruit"}),
        "corpus-log": Corpus("baskets.csv", text="item", group_by="user"),
        "corpus-texts": Corpus.from_texts(TEXTS, LABELS, phrases=Phrases(min_count=2, threshold=0.3)),
        "corpus-encoded": Corpus("encoded.corpus"),
        "vectorizer": TextVectorizer(models["word2vec"]).fit(TEXTS),
        "vectorizer-trained": TextVectorizer(Word2Vec(**SMALL), "mean").fit(TEXTS),
        "vectorizer-inference": TextVectorizer(models["doc2vec-dbow"]).fit(TEXTS),
        "vectorizer-stemmed-wv": TextVectorizer(models["stemmed"].wv).fit(TEXTS),
        "vectorizer-cased-file": TextVectorizer(load("cased.vec")).fit(TEXTS),
        "vectorizer-pipeline": TextVectorizer(load("cased.vec"), pipeline=Pipeline([text.Whitespace()])).fit(
            TEXTS
        ),
    }


def _shell(*arguments, release=None):
    environment = os.environ | ({"PYTHONPATH": release} if release else {})
    command = [sys.executable, "-m", "embeddings", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def _classifiers(first_release):
    """The probabilities that each gave to NEW_TEXTS."""
    found = {}
    for name, (path, weighting) in CLASSIFIERS.items():
        fitted = DenseModel.fit(TEXTS, LABELS, embeddings=load(path), weighting=weighting, penalty=0.01)
        fitted.save(f"python-{name}.fitted")
        Path(f"python-{name}.fitted.pickle").write_bytes(pickle.dumps(fitted))
        found[f"python-{name}"] = fitted.predict_proba(NEW_TEXTS, embeddings=load(path)).tolist()
    fits = {f"shell-{name}": (*how, None) for name, how in CLASSIFIERS.items()}
    fits |= {name: (path, None, first_release) for name, path in OF_FIRST_RELEASE.items()}
    for name, (path, weighting, release) in fits.items():
        flags = [
            "--embeddings",
            path,
            "--penalty",
            "0.01",
            *(["--weighting", weighting] if weighting else []),
        ]
        _shell("fit", "posts.csv", "-o", f"{name}.fitted", *flags, release=release)
        scored = _shell("score", f"{name}.fitted", "new.txt", "--probabilities", "--json", release=release)
        rows = map(json.loads, scored.splitlines())
        found[name] = [[row["probability_fruit"], row["probability_tools"]] for row in rows]
    return found


def _write_json(name, value):
    Path(f"{name}.json").write_text(json.dumps(value, ensure_ascii=False) + "\n", "utf-8")


def _write_all(first_release):
    Path("lines.txt").write_text("".join(f"{line}\n" for line in TEXTS))
    Path("new.txt").write_text("".join(f"{line}\n" for line in NEW_TEXTS))
    with open("posts.csv", "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("label", "text"), *zip(LABELS, TEXTS, strict=True)])
    models = _models()
    savable = models | _savable(models)
    for name, value in savable.items():
        value.save(f"{name}.emb")
    for name, value in (savable | _only_pickled(models)).items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(value))
        _write_json(name, told(value))
    for name, run in RUNS.items():
        with contextlib.suppress(InterruptedError):
            run(name, stop_at=2, checkpoint_every=1e-9)
        shutil.copytree(name, "resumed")
        model = run("resumed", resume=True)
        shutil.rmtree("resumed")
        _write_json(name, {"words": model.wv.index_to_key, "vectors": model.wv.vectors.tolist()})
    _write_json("classifiers", _classifiers(first_release))


if __name__ == "__main__":
    _write_all(sys.argv[1])
