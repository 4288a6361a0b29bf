"""Mistakes that show before the long work starts."""

import pytest

from embeddings import Phrases, Word2Vec, load
from tests.topics import topic_documents

DOCUMENTS = topic_documents(60)


def test_a_model_that_cannot_fit_is_refused_before_it_is_allocated(monkeypatch):
    model = Word2Vec(vector_size=1000)
    model.build_vocab(DOCUMENTS)
    projected, tables = model.vocabulary_report["projected_bytes"], 2 * model.wv.vectors.nbytes
    assert tables < projected < 1.1 * tables
    monkeypatch.setattr("embeddings._system.available_memory", lambda: projected - 1)
    model = Word2Vec(vector_size=1000)
    with pytest.raises(MemoryError, match="would take .* Lower vector_size"):
        model.build_vocab(DOCUMENTS)
    assert not model.wv.vectors.size


@pytest.mark.parametrize("options", [{"reread": True}, {"freeze": "pretrained"}])
def test_a_useless_option_leaves_a_pipe_unread(options):
    pipe = iter(DOCUMENTS)
    with pytest.raises(ValueError, match=next(iter(options))):
        Word2Vec(pipe, **options)
    assert len(list(pipe)) == len(DOCUMENTS)


def test_arguments_that_cannot_be_honoured_are_refused(tmp_path):
    Phrases(DOCUMENTS).save(tmp_path / "phrases")
    with pytest.raises(ValueError, match="cannot be mapped"):
        load(tmp_path / "phrases", mmap="r")
    with pytest.raises(ValueError, match="no 'cuont' to sort by"):
        Word2Vec(DOCUMENTS, epochs=1).wv.save_word2vec_format(tmp_path / "words.vec", sort_attr="cuont")
