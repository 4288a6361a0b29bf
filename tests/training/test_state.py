"""A run takes nothing from the user, and never passes off another run's model or an untrained one."""

import random

import numpy as np
import pytest
import safetensors.numpy

from embeddings import Corpus, EmbeddingsWarning, Phrases, Word2Vec, load
from embeddings.errors import FormatError, SettingError
from embeddings.training.schedule import EarlyStopping, Validation
from tests.training.samples import DOCUMENTS, TEXTS, main_vectors, train, with_vocabulary, word_rows


class Walks:
    """Made anew for each reading."""

    def __init__(self, nodes, seed):
        self.nodes, self.random = nodes, random.Random(seed)

    def __iter__(self):
        return (self.random.choices(self.nodes, k=20) for _ in range(100))


def test_training_keeps_each_table_where_it_lies(kind):
    model = with_vocabulary(kind)
    tables = word_rows(model), model.syn1neg
    model.train(DOCUMENTS)
    assert tables[0] is word_rows(model) and tables[1] is model.syn1neg
    assert model.syn1neg.any() and all(table.flags.c_contiguous for table in tables)


@pytest.mark.parametrize("source", ["itself", "list", "pipe"])
def test_the_users_corpus_in_the_checkpoint_folder_stays(source, tmp_path):
    Corpus.from_texts(["one two three"] * 50).save(path := tmp_path / "corpus.emb")
    before = path.read_bytes()
    for _ in range(2):
        train(
            Word2Vec,
            {"itself": Corpus(path), "list": TEXTS, "pipe": iter(TEXTS)}[source],
            checkpoint=tmp_path,
        )
    assert path.read_bytes() == before
    if source == "pipe":
        assert len(train(Word2Vec, iter([]), checkpoint=tmp_path, resume=True).history) == 3


def test_a_kept_pipe_is_removed_by_a_later_run_unless_that_reads_it(tmp_path):
    kept = tmp_path / "corpus.emb"
    for later, stays in ((lambda: TEXTS, False), (lambda: Corpus(kept), True)):
        train(Word2Vec, iter(TEXTS), checkpoint=tmp_path)
        assert kept.exists()
        train(Word2Vec, later(), checkpoint=tmp_path)
        assert kept.exists() == stays


def test_rereading_resumes_fresh_walks_but_no_other_corpus(tmp_path):
    options = {"reread": True, "checkpoint": tmp_path, "resume": True}
    first = train(Word2Vec, Walks(range(50), 0), **options)
    assert np.array_equal(train(Word2Vec, Walks(range(50), 1), **options).wv.vectors, first.wv.vectors)
    with pytest.raises(SettingError, match="the corpus differs"):
        train(Word2Vec, Walks(range(40, 90), 0), **options)


def test_a_corpus_that_never_changed_between_readings_must_be_the_same(tmp_path):
    options = {"reread": True, "checkpoint": tmp_path, "resume": True}
    train(Word2Vec, TEXTS, **options)
    with pytest.raises(SettingError, match="the corpus differs"):
        train(Word2Vec, TEXTS[::-1], **options)


def test_other_starting_tables_are_refused(kind, tmp_path):
    first, second = (train(Word2Vec, seed=seed) for seed in (1, 2))
    options = {"checkpoint": tmp_path, "resume": True}
    for _ in range(2):
        train(kind, pretrained=first, **options)
    for other in (second, None):
        with pytest.raises(SettingError, match="the starting tables differ"):
            train(kind, pretrained=other, **options)


def test_resuming_fills_the_vectors_that_the_user_holds(kind, tmp_path):
    trained, model = train(kind, checkpoint=tmp_path), with_vocabulary(kind)
    held = main_vectors(model)
    model.train(DOCUMENTS, checkpoint=tmp_path, resume=True)
    assert held is main_vectors(model) and np.array_equal(held.vectors, main_vectors(trained).vectors)


@pytest.mark.parametrize("name", ["model.emb.gz", "vectors.parquet"])
def test_pretrained_opens_what_load_opens(name, tmp_path):
    base = train(Word2Vec)
    (base.save if "model" in name else base.wv.export)(tmp_path / name)
    assert np.array_equal(with_vocabulary(Word2Vec, pretrained=tmp_path / name).wv.vectors, base.wv.vectors)


def test_a_damaged_pretrained_file_is_refused(tmp_path):
    train(Word2Vec).wv.save(path := tmp_path / "vectors.emb")
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 200] = b"\1" * 200
    path.write_bytes(content)
    with pytest.raises(FormatError, match="damaged"):
        train(Word2Vec, pretrained=path)


@pytest.mark.parametrize("is_saved", [False, True])
def test_frozen_outputs_come_from_a_whole_pretrained_model(is_saved, tmp_path):
    base = train(Word2Vec)
    base.save(path := tmp_path / "model.emb")
    era = train(Word2Vec, TEXTS[:100], pretrained=path if is_saved else base, freeze="outputs")
    rows = [base.wv.key_to_index[word] for word in era.wv.index_to_key]
    assert np.array_equal(era.syn1neg, base.syn1neg[rows])
    assert (era.wv.vectors != base.wv.vectors[rows]).any(axis=1).all()


def test_outputs_frozen_at_zero_are_refused():
    for pretrained in (None, train(Word2Vec).wv):
        with pytest.raises(SettingError, match="frozen at zero"):
            train(Word2Vec, pretrained=pretrained, freeze="outputs")


def test_a_history_too_long_for_the_header_is_saved(tmp_path):
    model = train(Word2Vec)
    model.history += [{"run": 2}] * 100_000
    model.save(path := tmp_path / "model.emb")
    assert "history" in safetensors.numpy.load_file(path)
    assert int.from_bytes(path.read_bytes()[:8], "little") < 100_000  # the header's length
    assert load(path).history == model.history


def test_patience_keeps_up_with_very_many_scores():
    """Going through all earlier scores for each new one would take hours."""
    stopping = EarlyStopping(Validation(float, True, 1, None, 2, 0), range(200_000))
    assert [(stopping.add(score), stopping.has_run_out) for score in (1e6, 0, 0, 0)] == [
        (True, False),
        (False, False),
        (False, True),
        (False, True),
    ]


def test_an_update_says_that_its_new_phrases_are_not_learned():
    def corpus(template):
        return Corpus.from_texts([template % n for n in range(100)], phrases=Phrases(threshold=1))

    model = train(Word2Vec, corpus("x%d salt marsh"))
    with pytest.warns(EmbeddingsWarning, match="phrases"):
        model.build_vocab(corpus("y%d sea otter"), update=True)
