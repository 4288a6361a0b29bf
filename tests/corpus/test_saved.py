import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from embeddings import (
    Corpus,
    Doc2Vec,
    LineSentence,
    PathLineSentences,
    Phrases,
    Pipeline,
    TaggedLineDocument,
    Word2Vec,
)
from embeddings.errors import FormatError, SettingError
from embeddings.text import SplitSentences, StopWords
from tests.corpus.samples import SMALL, sentences_of, stored, tags_of, tiny_limits, zipf_sentences
from tests.pickles import modules_named_by
from tests.rewriting import rewrite

FORMAT_1 = Path(__file__).parents[1] / "data" / "format1"


def test_a_saved_corpus_is_the_same_corpus(tmp_path):
    texts = [" ".join(tokens).replace("w2 ", "w2. W2 ") for tokens in zipf_sentences(1500)]
    how = {"pipeline": Pipeline([SplitSentences()]), "phrases": Phrases(min_count=1, threshold=0.01)}
    corpus = Corpus.from_texts(texts, [[number, "all"] for number in range(len(texts))], **how)
    corpus.save(path := tmp_path / "corpus.emb")
    Corpus(path).save(tmp_path / "again.emb")
    assert (tmp_path / "again.emb").read_bytes() == path.read_bytes()
    fresh, saved = Doc2Vec(corpus, **SMALL), Doc2Vec(Corpus(path), **SMALL)
    assert len(fresh.pipeline.to_data()["phrases"][0]["scores"]) > 1000  # too many for the file's header
    assert saved.pipeline == fresh.pipeline and np.array_equal(saved.dv.vectors, fresh.dv.vectors)
    expected = list(corpus)
    with tiny_limits():
        assert list(Corpus(path)) == expected


def test_a_saved_corpus_without_tags_gets_numbers(tmp_path):
    Corpus.from_texts(["a", "", "b"]).save(path := tmp_path / "corpus.emb")
    assert Doc2Vec(Corpus(path), **SMALL).dv.index_to_key == [0, 1, 2]
    with pytest.raises(SettingError, match="does not apply to a saved corpus"):
        Corpus(path, pretokenized=True)


def test_a_file_of_format_1_opens():
    saved = stored(corpus := Corpus(FORMAT_1 / "corpus.emb"))
    assert sentences_of(saved) == [[["new_york"], ["café"]], [[]], [["new_york"]]]
    assert tags_of(saved) == [["a", 7], ["b"], [7]]
    assert saved.report["emptied"] == {"StopWords": 1}
    (model := Word2Vec(**SMALL)).build_vocab(corpus)
    assert model.pipeline("The NEW York") == ["new_york"]


@pytest.mark.parametrize("name", ["ids", "sentence_starts", "document_starts", "tag_ids", "tag_starts"])
@pytest.mark.parametrize("value", [-2, 4, 99])
def test_ids_and_offsets_out_of_range_never_reach_a_kernel(tmp_path, name, value):
    Corpus.from_texts(["a b", "c", "d"], ["x", "y", "z"]).save(path := tmp_path / "corpus.emb")
    rewrite(path, lambda _, tensors: tensors[name].put(1, value))
    with pytest.raises(FormatError, match="damaged: its ids and offsets do not agree"):
        Doc2Vec(Corpus(path), **SMALL)


def test_a_pipeline_with_many_phrases_is_whole_as_data():
    pipeline = Pipeline().then(Phrases(zipf_sentences(1500), min_count=1, threshold=0.01))
    data = json.loads(json.dumps(pipeline.to_data()))
    assert len(data["phrases"][0]["scores"]) > 1000 and Pipeline.from_data(data) == pipeline


@pytest.mark.parametrize("suffix", [".gz", ".xz"])
def test_a_saved_corpus_is_compressed_as_its_name_says(tmp_path, suffix):
    corpus = Corpus.from_texts(["One two", "three"] * 500, ["a", "b"] * 500)
    for name in ("corpus.emb", f"corpus.emb{suffix}"):
        corpus.save(path := tmp_path / name)
    assert path.stat().st_size < (tmp_path / "corpus.emb").stat().st_size / 2
    assert list(Corpus(path)) == list(corpus)


def test_pickles_hold_plain_data():
    sentences = zipf_sentences()
    phrases = Phrases(sentences, min_count=1, threshold=0.1, scoring="npmi")
    pipeline = Pipeline([SplitSentences(), str.swapcase, str.lower, phrases], on_empty="raise")
    expected = list(Corpus.from_texts(sentences, pipeline=pipeline))
    assert expected != sentences
    for original in (phrases, phrases.freeze(), pipeline):
        original.note = "mine"
        assert b"embeddings." not in (data := pickle.dumps(original))
        assert (copied := pickle.loads(data)).note == "mine"
        if original is pipeline:
            assert copied == pipeline
        else:
            assert copied.scoring is phrases.scoring and list(copied[sentences]) == expected


READERS = {
    "lines": lambda known: Corpus("texts/a.txt", phrases=[known, True]),
    "files": lambda known: Corpus("texts", format="files", pipeline=Pipeline([SplitSentences()])),
    "open file": lambda known: Corpus(io.StringIO("new york"), pretokenized=True),
    "log": lambda known: Corpus(
        "log.csv", text="item", group_by="user", order_by="day", time_format="%d/%m", where={"user": range(9)}
    ),
    "saved": lambda known: Corpus("saved.emb"),
    "texts": lambda known: known[Corpus.from_texts(["New York"], ["tag"])],
    "frame": lambda known: Corpus(pytest.importorskip("pandas").Series(["New York"])),
    "joined lists": lambda known: known.freeze()[known[[["new", "york"]]]],
    "joined lines": lambda known: known[LineSentence("texts/a.txt", limit=2)],
    "folder": lambda known: PathLineSentences("texts"),
    "numbered": lambda known: TaggedLineDocument("texts/a.txt"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_readers_pickle_names_only_public_modules(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("texts").mkdir()
    Path("texts/a.txt").write_text("new york is large\n" * 9)
    Path("log.csv").write_text("user,item,day\n1,b,01/02\n1,a,02/01\n10,c,01/01\n")
    Corpus("texts").save("saved.emb")
    corpus = READERS[name](Phrases([["new", "york"]] * 9, threshold=0.1))
    expected = list(corpus)  # which fills any caches
    assert modules_named_by(corpus) == {"embeddings"}
    assert list(pickle.loads(pickle.dumps(corpus))) == expected != []


@pytest.mark.parametrize("name", ["texts/a.txt", "stop.txt"])
def test_saving_replaces_no_input(tmp_path, name):
    (tmp_path / "texts").mkdir()
    for each in ("texts/a.txt", "stop.txt"):
        (tmp_path / each).write_text("horses\n")
    corpus = Corpus(tmp_path / "texts", pipeline=Pipeline().then(StopWords(tmp_path / "stop.txt")))
    with pytest.raises(SettingError, match="overwrite the input"):
        corpus.save(tmp_path / name)
    assert (tmp_path / name).read_text() == "horses\n"


def test_a_saved_corpus_is_an_input_too(tmp_path):
    Corpus.from_texts(["horses"]).save(path := tmp_path / "corpus.emb")
    with pytest.raises(SettingError, match="overwrite the input"):
        Corpus(path).save(path)
    assert list(Corpus(path)) == [["horses"]]
