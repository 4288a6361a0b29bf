import dataclasses
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from embeddings import Corpus, LineSentence, PathLineSentences, Phrases, Pipeline, TaggedLineDocument
from embeddings.corpus.encoder import encode
from embeddings.errors import FormatError, SettingError, StateError
from embeddings.text import SplitSentences, StopWords
from tests.corpus.samples import sentences_of, tags_of, tiny_limits, zipf_sentences
from tests.pickles import modules_named_by

FORMAT_1 = Path(__file__).parents[1] / "data" / "format1"


def test_a_saved_corpus_is_the_same_corpus(tmp_path):
    texts = [" ".join(tokens).replace("w2 ", "w2. W2 ") for tokens in zipf_sentences(1500)]
    how = {"pipeline": Pipeline([SplitSentences()]), "phrases": Phrases(min_count=1, threshold=0.01)}
    corpus = Corpus.from_texts(texts, [[number, "all"] for number in range(len(texts))], **how)
    corpus.save(path := tmp_path / "corpus.emb")
    fresh, saved = encode(corpus, tagged=True), encode(Corpus(path), tagged=True)
    assert len(fresh.pipeline.to_data()["phrases"][0]["scores"]) > 1000  # too many for the file's header
    assert (saved.fingerprint, saved.pipeline) == (fresh.fingerprint, fresh.pipeline)
    expected = list(corpus)
    with tiny_limits():
        assert list(Corpus(path)) == expected


def test_a_saved_corpus_without_tags_gets_numbers(tmp_path):
    Corpus.from_texts(["a", "", "b"]).save(path := tmp_path / "corpus.emb")
    assert tags_of(encode(Corpus(path), tagged=True)) == [[0], [1], [2]]
    with pytest.raises(SettingError, match="does not apply to a saved corpus"):
        Corpus(path, pretokenized=True)


def test_ids_out_of_range_never_reach_a_kernel(tmp_path):
    encoded = encode([["a", "b"]])
    dataclasses.replace(encoded, ids=encoded.ids + 1).save(path := tmp_path / "corpus.emb")
    with pytest.raises(FormatError, match="damaged"):
        encode(Corpus(path))


def test_a_file_of_format_1_opens():
    saved = encode(Corpus(FORMAT_1 / "corpus.emb"), tagged=True)
    assert sentences_of(saved) == [[["new_york"], ["café"]], [[]], [["new_york"]]]
    assert tags_of(saved) == [["a", 7], ["b"], [7]]
    assert saved.report["emptied"] == {"StopWords": 1}
    assert saved.pipeline("The NEW York") == ["new_york"]


def test_selected_documents_keep_their_sentences_and_tags():
    texts, tags = ["A b. C", "", "Dd. Ee ff. G", "h"], [["x"], [], ["y", "x", 3], ["z"]]
    whole = encode(Corpus.from_texts(texts, tags, pipeline=Pipeline([SplitSentences()])), tagged=None)
    assert whole.check()[:2] == (2, 3)
    for chosen in (slice(1, 3), slice(2, 9), slice(2, 2), np.array([3, 0, 1]), np.array([], int)):
        part, numbers = whole.select(chosen), np.arange(4)[chosen]
        part.check()
        for view in (sentences_of, tags_of):
            assert view(part) == [view(whole)[number] for number in numbers]
    assert np.shares_memory(whole.select(slice(2, 3)).ids, whole.ids)


@pytest.mark.parametrize("name", ["ids", "sentence_starts", "document_starts", "tag_ids", "tag_starts"])
@pytest.mark.parametrize("value", [-2, 99])
def test_damaged_arrays_are_refused(name, value):
    whole = encode(Corpus.from_texts(["a b", "c", "d"]), tagged=True)
    (damaged := getattr(whole, name).copy())[1] = value
    with pytest.raises(StateError, match="damaged"):
        dataclasses.replace(whole, **{name: damaged}).check()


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
