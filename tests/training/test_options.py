import pytest

from embeddings import EmbeddingsError, TaggedDocument, Word2Vec
from embeddings.errors import SettingError
from tests.training.samples import DOCUMENTS, TEXTS, Unread, column, train, with_vocabulary

NAN = float("nan")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            ("window", 0),
            ("workers", 0),
            ("workers", -2),
            ("vector_size", 0),
            ("negative", -1),
            ("epochs", 0),
        ],
        *[("alpha", -0.1), ("alpha", 0), ("alpha", NAN), ("min_alpha", NAN), ("negative", 0)],
    ],
)
def test_settings_that_cannot_train_are_refused_before_reading(kind, name, value):
    with pytest.raises(SettingError, match=name):
        train(kind, Unread(), **{name: value})
    model = with_vocabulary(kind)
    setattr(model, name, value)
    with pytest.raises(SettingError, match=name):
        model.train(Unread())


@pytest.mark.parametrize(
    "options",
    [
        {"schedule": "cosin"},
        {"warmup": 1},
        {"warmup": 1000},
        {"stall_timeout": 0},
        {"progress": "yes"},
        {"checkpoint": True},
        {"checkpoint": ""},
        {"checkpoint_every": 60},
        {"resume": True},
        {"validation": 0.1},
        {"validation": "no such file.txt"},
        {"patience": 3},
        {"validate_every": 0, "validation": len},
        {"tolerance": 0.1, "validation": len},
        {"validation_duty": 0.5, "validation": len, "reproducible": True},
        {"replicas": 4},
        {"rounds": 0, "reproducible": True},
        {"label_sample": {"spam": 2}},
        {"label_sample": {0.5: 1}},
        {"label_sample": 0.5},
        {"freeze": "word1"},
        {"chekpoint": "run"},
    ],
    ids=str,
)
def test_bad_options_are_refused_by_name_before_reading(options):
    name, value = next(iter(options.items()))
    named = value if value == "no such file.txt" else name
    with pytest.raises(EmbeddingsError, match=named):
        train(Word2Vec, Unread(), **options)
    with pytest.raises(EmbeddingsError, match=named):
        with_vocabulary(Word2Vec).train(Unread(), **options)


def test_none_asks_for_an_options_default():
    assert len(train(Word2Vec, schedule=None, warmup=None, keep_words=None, stall_timeout=None).history) == 3


def test_reread_reads_in_every_epoch_and_otherwise_once(kind):
    class Shrinking:
        passes = 0

        def __iter__(self):
            self.passes += 1
            return iter(DOCUMENTS[: 201 - self.passes])

    assert column(train(kind, Shrinking()), "documents") == [200] * 3
    assert column(train(kind, Shrinking(), reread=True), "documents") == [200, 199, 198]
    with pytest.raises(SettingError, match="reread"):
        train(kind, iter(DOCUMENTS), reread=True)


def test_label_sample_keeps_documents_by_their_tags(kind):
    labels = ["never", "half", "always", "half"]
    documents = [TaggedDocument(words, [labels[number % 4]]) for number, words in enumerate(TEXTS)]
    model = train(kind, documents, epochs=8, label_sample={"never": 0, "half": 0.5})
    left_out = column(model, "documents_left_out")
    assert column(model, "documents") == [200] * 8
    assert sum(left_out) / 8 == pytest.approx(50 + 50, abs=8) and len(set(left_out)) > 1
    untrained = train(kind, None)
    untrained.build_vocab(documents)
    table = "vectors_vocab" if hasattr(model.wv, "vectors_vocab") else "vectors"
    moved = (getattr(model.wv, table) != getattr(untrained.wv, table)).any(axis=1)
    assert not moved[[model.wv.key_to_index[f"only{number}"] for number in range(0, 200, 4)]].any()
    assert moved[[model.wv.key_to_index[f"only{number}"] for number in range(2, 200, 4)]].all()


def test_label_sample_needs_the_tags_that_it_names():
    with pytest.raises(SettingError, match="label_sample names 'spam'"):
        train(Word2Vec, label_sample={"spam": 0.5})
    with pytest.raises(TypeError, match="has no tags"):
        train(Word2Vec, TEXTS, label_sample={"spam": 0.5})
