"""Objects of every kind that release 0.1.0 could pickle, and what can be asked of them.

Run with that release's code, in tests/data/pickles1, this module wrote the files there. They are never
written again, and they name the classes and functions below, which therefore stay where they are.
"""

import copyreg
import dataclasses
import hashlib
import json
import pickle
from pathlib import Path

import numpy as np

import embeddings
from embeddings import (
    Corpus,
    DenseModel,
    Doc2Vec,
    FastText,
    KeyedVectors,
    Phrases,
    Pipeline,
    TaggedDocument,
    Word2Vec,
    text,
)

_random = np.random.default_rng(0)
_TOPICS = (["apple", "pear", "plum", "red wine"], ["saw", "axe", "drill", "power tool"])
TEXTS = [" ".join(_random.choice([*_TOPICS[n % 2], "the"], 8)).title() + "." for n in range(24)]
TOKENS = [line.lower().rstrip(".").split() for line in TEXTS]
DOCUMENTS = [TaggedDocument(words, [n, ("fruit", "tools")[n % 2]]) for n, words in enumerate(TOKENS)]
SENTENCE = "<b>The</b> Red Wine of 1984, in a CAFÉ. Power tools & drills!"
ROWS = np.sin(np.arange(240.0) ** 2).reshape(60, 4).astype(np.float32)
TABLES = ("syn1neg", "syn1", "vectors", "vectors_vocab", "vectors_ngrams", "vectors_lockf")
TABLES += ("input_rows", "position_weights", "word_rows", "word_steps", "ngram_rows", "ngram_steps")
_SMALL = {"vector_size": 12, "window": 2, "min_count": 1, "sample": 0, "epochs": 3, "workers": 1}
_MODEL_FACTS = """
    alpha min_alpha window epochs sg hs negative ns_exponent cbow_mean sample seed min_count shrink_windows
    vector_size layer1_size comment corpus_count corpus_total_words effective_min_count train_count history
    total_train_time running_training_loss min_alpha_yet_reached vocabulary_report raw_vocab pipeline wv dv
    dm_concat dm_tag_count dbow_words lifecycle_events owner
"""


class OwnModel(Word2Vec):
    """A user's subclass."""


class OwnCorpus(Corpus):
    def __iter__(self):
        return (words[::-1] for words in super().__iter__())


def own_scorer(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
    return bigram_count / max(worda_count, wordb_count)


def answers(value):
    """What `value` tells through its public names, as plain data. Stored numbers are compared exactly."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, type) or type(value).__name__ == "function":
        return value.__name__
    if isinstance(value, dict):
        return {str(key): answers(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [answers(item) for item in value]
    return {"class": type(value).__name__} | answers(_facts(value))


def stated_version(path):
    with open(path, "rb") as file:
        return int(json.loads(file.read(int.from_bytes(file.read(8), "little")))["__metadata__"]["version"])


def _facts(value):
    if type(value).__name__ == "TextClassifier":
        return {
            "classes": value.classes_.tolist(),
            "settings": value.settings_,
            "probabilities": value.predict_proba(TEXTS[:4]),
            "pipeline": value.pipeline_,
        }
    if type(value).__name__ == "TextIndex":
        return {
            "hits": value.search(["Apple pears"], 3),
            "groups": value.duplicates(),
            "encoder": value.encoder,
        }
    if type(value).__name__ == "TextEncoder":
        return _attributes(value, _MODEL_FACTS) | _digests(value) | {"embedded": value.embed(["apples, saw"])}
    if isinstance(value, Word2Vec | Doc2Vec | FastText) or hasattr(value, "position_weights"):
        facts = _attributes(value, _MODEL_FACTS) | _digests(value)
        if len(value.wv) and value.hs and isinstance(value, Word2Vec):
            facts["score"] = value.score(TOKENS[:2])
        return facts
    if isinstance(value, KeyedVectors):
        names = "index_to_key key_to_index vector_size expandos lifecycle_events min_n max_n bucket owner"
        facts = _attributes(value, names) | _digests(value)
        if len(value):
            try:
                facts["nearest"] = value.most_similar(value.index_to_key[0], topn=2)
            except embeddings.EmbeddingsError as error:
                facts["nearest"] = str(error)
        return facts | ({"unseen": value["apples"]} if "apples" in value else {})
    if isinstance(value, Pipeline):
        line = "3 14" if isinstance(value.steps[-1], text.Integers) else SENTENCE
        return {"sentences": value.sentences(line), "data": value.to_data()}
    if isinstance(value, Phrases | embeddings.FrozenPhrases):
        facts = _attributes(value, "min_count threshold delimiter corpus_word_count phrasegrams owner")
        if isinstance(value, Phrases):
            facts |= {"phrases": value.export_phrases(), "count": value.vocab["red_wine"]}
        return facts | {"connectors": sorted(value.connector_words), "joined": value[TOKENS[0]]}
    if isinstance(value, DenseModel):
        facts = _attributes(value, "classes history validation owner")
        return facts | {"predicted": value.predict(ROWS[:5]), "features": value.features(ROWS[:2], 0)}
    if isinstance(value, BaseException):
        return {"message": str(value)}
    if hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "search"):
        return _attributes(value, "index_to_key device") | {"found": value.search(["apple"], 2)}
    return {"documents": list(value)[:3], "count": len(list(value))}


def _attributes(value, names):
    return {name: getattr(value, name) for name in names.split() if hasattr(value, name)}


def _digests(value):
    tables = _attributes(value, " ".join(TABLES)).items()
    return {n: [t.shape, t.dtype.name, hashlib.sha256(t.tobytes()).hexdigest()[:16]] for n, t in tables}


def _owned(value):
    value.owner = {"name": "a user's own attribute"}
    return value


def _models():
    phrased = Corpus.from_texts(TEXTS, phrases=Phrases(min_count=2, threshold=0.3))
    plain = Word2Vec(TOKENS, sg=1, comment="plain", schedule="cosine", warmup=0.1, **_SMALL)
    plain.add_lifecycle_event("reviewed", by="someone")
    grown = Word2Vec(TOKENS, hs=1, negative=0, **_SMALL)  # its tree is not the one that its counts give
    grown.build_vocab([["kiwi"] * 50 + ["fig", "apple"]], update=True, keep_raw_vocab=True)
    locked = Word2Vec(TOKENS, freeze=["apple"], **_SMALL)
    locked.wv.vectors_lockf = np.float32([word != "saw" for word in locked.wv.index_to_key])
    untrained = Word2Vec(**_SMALL)
    untrained.build_vocab(TOKENS)
    plain.save("mapped.emb")
    mapped = pickle.loads(pickle.dumps(embeddings.load("mapped.emb", mmap="r")))
    Path("mapped.emb").unlink()
    return {
        "word2vec": _owned(plain),
        "word2vec-hs-grown": grown,
        "word2vec-phrases": Word2Vec(phrased, **_SMALL),
        "word2vec-frozen": locked,
        "word2vec-pretrained": Word2Vec(
            [*TOKENS, ["kiwi", "apple"]], pretrained=plain, freeze="pretrained", **_SMALL
        ),
        "word2vec-untrained": untrained,
        "word2vec-empty": Word2Vec(**_SMALL),
        "word2vec-mapped": mapped,
        "word2vec-subclass": _owned(OwnModel(TOKENS, reproducible=True, replicas=2, **_SMALL)),
        "doc2vec-dbow": _owned(Doc2Vec(DOCUMENTS, dm=0, label_sample={"fruit": 0.5}, **_SMALL)),
        "doc2vec-concat": Doc2Vec(DOCUMENTS, dm_concat=1, dm_tag_count=2, hs=1, **_SMALL),
        "fasttext": _owned(FastText(TOKENS, sg=1, bucket=20, **_SMALL)),
        "fasttext-hs": FastText(TOKENS, bucket=20, hs=1, negative=0, freeze="ngrams", **_SMALL),
    }


def _vectors(models):
    vectors = KeyedVectors(4)
    vectors.add_vectors(["apple", "pear", "saw", 7], ROWS[:4])
    vectors.set_vecattr("pear", "ripe", True)
    vectors.add_lifecycle_event("reviewed", by="someone")
    Path("pairs.tsv").write_text("apple\tpear\t9\napple\tsaw\t1\nsaw\taxe\t8\npear\taxe\t2\n")
    scores = models["word2vec"].wv.evaluate_word_pairs("pairs.tsv")
    Path("pairs.tsv").unlink()
    try:
        vectors["aple"]
    except KeyError as error:
        unknown = error
    return {
        "vectors": _owned(vectors),
        "vectors-half": KeyedVectors(4, 0, np.float16),
        "vectors-subword": models["fasttext"].wv,
        "vectors-resident": vectors.to_device("cpu"),
        "pair-scores": scores,
        "unknown-key": unknown,
    }


def _text():
    import pandas

    phrases = Phrases(TOKENS, min_count=2, threshold=0.3, connector_words=["the"])
    before = [text.StripMarkup(), text.SplitSentences(), text.Normalize("NFC"), text.UnicodeWords()]
    after = [text.Lowercase(), text.CaseFold(), text.StripAccents(), text.StripPunctuation()]
    filters = [text.FoldNumbers("#"), text.Length(2, 9), text.Keep(r".+"), text.Drop("in"), text.StopWords()]
    pipelines = [
        Pipeline([*before, *after, *filters, str.strip]).then(phrases.freeze()),
        Pipeline([text.Pattern(r"\w+")], on_empty="raise"),
        Pipeline([text.Whitespace(), text.Integers()]),
        Pipeline([text.Segmenter(embeddings.simple_preprocess)]),
    ]
    stemming = Pipeline([text.Lowercase(), text.Stem()])
    Path("lines.txt").write_text("".join(f"{line}\n" for line in TEXTS))
    Path("posts.csv").write_text("body;topic\n" + "".join(f"{t};t{n % 2}\n" for n, t in enumerate(TEXTS)))
    Corpus("lines.txt").save("saved-corpus.emb")
    answers([*pipelines, stemming, Corpus("lines.txt", pipeline=pipelines[0])])  # use fills caches
    copyreg.pickle(pandas.DataFrame, lambda frame: (type(frame), (frame.to_dict("list"),)))  # for any pandas
    return {
        "pipelines": pipelines,
        "pipeline-stem": stemming,
        "phrases": _owned(phrases),
        "phrases-npmi": Phrases(TOKENS, min_count=2, threshold=0.3, scoring="npmi"),
        "phrases-own-scorer": Phrases(TOKENS, min_count=2, threshold=0.5, scoring=own_scorer),
        "phrases-frozen": _owned(phrases.freeze()),
        "phrases-applied": [phrases[TOKENS], phrases.freeze()[Corpus("lines.txt")]],
        "tagged-documents": DOCUMENTS[:2],
        "corpus-lines": Corpus("lines.txt", pipeline=pipelines[0], encoding="utf-8"),
        "corpus-table": Corpus("posts.csv", text="body", tags="topic", delimiter=";", on_error="skip"),
        "corpus-texts": Corpus.from_texts(TEXTS, range(24), phrases=Phrases(min_count=2, threshold=0.3)),
        "corpus-frame": Corpus(pandas.DataFrame({"body": TEXTS, "n": range(24)}), text="body", tags="n"),
        "corpus-saved": Corpus("saved-corpus.emb"),
        "corpus-subclass": OwnCorpus("lines.txt", pretokenized=True),
        "line-readers": [
            embeddings.LineSentence("lines.txt", max_sentence_length=5, limit=4),
            embeddings.PathLineSentences("lines.txt"),
            embeddings.TaggedLineDocument("lines.txt"),
        ],
    }


def _dense():
    target = ROWS @ np.float32([2, 0, -1, 0]) + 0.1 * np.cos(np.arange(60))
    labels = np.where(target > 0, "high", "low")
    layers = [(ROWS[:4, :3], ROWS[4, :3], "relu"), (ROWS[5:8, :2], ROWS[8, :2], "softmax")]
    return {
        "dense-classifier": _owned(DenseModel.fit(ROWS, labels, normalize=True)),
        "dense-regressor": DenseModel.fit(ROWS + 100, target).to_device("cpu"),
        "dense-network": DenseModel(layers, ["left", "right"]),
        "subsets": embeddings.best_subsets(ROWS, target, 2, top=2, names=list("abcd"), held_out=0.2),
    }


if __name__ == "__main__":
    from tests.released import samples  # the pickles must name this module, not __main__

    models = samples._models()
    names = [getattr(module, name) for module in (embeddings, text) for name in module.__all__]
    made = models | samples._vectors(models) | samples._text() | samples._dense()
    made["names"] = [value for value in names if callable(value)]
    for name, value in made.items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(value))
        Path(f"{name}.json").write_text(
            json.dumps(samples.answers(value), ensure_ascii=False) + "\n", "utf-8"
        )
    for name, model in models.items():
        model.save(f"{name}.emb")
