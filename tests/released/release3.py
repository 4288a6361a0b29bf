"""What release 0.3.0 stored, in format version 3, with what it answered.

Run in an empty folder, this module wrote tests/data/release3. The files are never written again.
"""

import contextlib
import json
import pickle
from pathlib import Path

import numpy as np

from embeddings import (
    Corpus,
    DenseModel,
    Doc2Vec,
    FastText,
    Phrases,
    Pipeline,
    PositionalCBOW,
    TextClassifier,
    TextEncoder,
    TextIndex,
    TextVectorizer,
    Word2Vec,
    load,
    text,
)
from tests.released import release2
from tests.released.format2 import SMALL
from tests.released.release2 import LABELS, MORE_TOKENS, NEW_TEXTS, SCRIPTS
from tests.released.samples import ROWS, TEXTS, TOKENS

FOLDER = Path(__file__).parents[1] / "data" / "release3"
_FEW = {"vector_size": 7, "workers": 1}
_ENCODER = _FEW | {"epochs": 3, "ngram_buckets": 30}
_TYPO = "aplpe"


def _raw(**how):
    return Corpus.from_texts(TEXTS, **how)


def _resumable(kind, **settings):
    def run(folder, stop_at=None, **more):
        documents = iter(TOKENS if stop_at else [])  # so the corpus comes from the checkpoint
        return kind(documents, **settings, validation=release2.stopper(stop_at), checkpoint=folder, **more)

    return run


RUNS = {
    "run-word2vec": _resumable(Word2Vec, **SMALL),
    "run-subwords": _resumable(PositionalCBOW, subwords=True, **SMALL),
    "run-encoder": _resumable(TextEncoder, **_ENCODER),
}


def told(value):
    found = release2.told(value)
    vectors = getattr(value, "wv", value)
    if hasattr(vectors, "bucket"):
        found["typo"] = vectors[_TYPO].tolist()
    if isinstance(value, TextClassifier):
        found["new"] = value.predict_proba(NEW_TEXTS).tolist()
    return found


def _models():
    owned = Word2Vec(_raw(phrases=Phrases(min_count=2, threshold=0.3)), sg=1, **SMALL)
    owned.owner = {"pair": (1, "two"), "array": np.arange(3)}
    updated = Word2Vec(TOKENS, hs=1, negative=0, max_waiting_words=10, **SMALL | {"min_count": 7})
    updated.update(MORE_TOKENS)
    return {
        "word2vec": owned,
        "word2vec-updated": updated,
        "word2vec-effort": Word2Vec(_raw(), effort="full", **_FEW),
        "chinese": Word2Vec(Corpus.from_texts(SCRIPTS["chinese"] * 4), **SMALL),
        "fasttext": FastText(_raw(), bucket=30, effort="quick", **_FEW),
        "doc2vec-dm": Doc2Vec(_raw(tags=LABELS), **SMALL),
        "doc2vec-numbered": Doc2Vec(_raw(), dm=0, effort="full", **_FEW),
        "positional": PositionalCBOW(_raw(), **SMALL),
        "positional-subwords": PositionalCBOW(_raw(), subwords=True, **SMALL),
        "encoder": TextEncoder(_raw(), **_ENCODER),
    }


def _made_from(models):
    edited = TextIndex(_raw(tags=[f"post{number}" for number in range(len(TEXTS))]), **_ENCODER)
    edited.add(Corpus.from_texts([TEXTS[1]], tags=["copy"]))
    edited.remove(["post0"])
    several = [
        [label, "wine"] if "Wine" in line else [label] for label, line in zip(LABELS, TEXTS, strict=True)
    ]
    return {
        "vectors": models["word2vec"].wv,
        "vectors-subwords": models["positional"].wv.with_subwords(),
        "index": edited,
        "index-of-word2vec": TextIndex(TEXTS, encoder=models["word2vec"]),
        "index-of-doc2vec": TextIndex(TEXTS, encoder=models["doc2vec-dm"]),
        "classifier": TextClassifier().fit(TEXTS, LABELS),
        "classifier-several": TextClassifier(char_ngrams=False).fit(TEXTS, several),
        "classifier-embeddings": TextClassifier(embeddings=models["positional"]).fit(TEXTS, LABELS),
        "phrases": Phrases(TOKENS, min_count=2, threshold=0.3),
        "dense": DenseModel.fit(ROWS, ROWS[:, 0] > 0, hidden=3, epochs=3),
    }


def opened(name):
    """A sample in the working directory."""
    if name.endswith(".pickle"):
        return pickle.loads(Path(name).read_bytes())
    return Corpus(name) if name.endswith(".corpus") else load(name)


def _write_all():
    models = _models()
    savable = models | _made_from(models)
    for name, value in savable.items():
        value.save(f"{name}.emb")
    only_pickled = {
        "corpus-texts": _raw(tags=LABELS),
        "vectorizer": TextVectorizer(models["word2vec"]).fit(TEXTS),
    }
    for name, value in (savable | only_pickled).items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(value))
        _record(name, told(value))

    # These are not the object in memory, so they answer as they did when opened.
    savable["classifier"].save("classifier-small.emb", max_bytes=6000)
    savable["vectors-subwords"].save("vectors-int8.emb", dtype="int8")
    Word2Vec(_raw(pipeline=Pipeline().then(text.Stem())), **SMALL).wv.export("exported.vec")
    _raw(tags=LABELS).save("encoded.corpus")
    for name in ("classifier-small.emb", "vectors-int8.emb", "exported.vec", "encoded.corpus"):
        _record(Path(name).stem, told(opened(name)))

    for name, run in RUNS.items():
        with contextlib.suppress(InterruptedError):
            run(name, stop_at=2, checkpoint_every=1e-9)


def _record(name, answers):
    with open(f"{name}.json", "x", encoding="utf-8") as file:
        print(json.dumps(answers, ensure_ascii=False), file=file)


if __name__ == "__main__":
    _write_all()
