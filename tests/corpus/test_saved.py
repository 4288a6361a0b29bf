import dataclasses
from pathlib import Path

import pytest

from embeddings import Corpus, Phrases, Pipeline
from embeddings.corpus.encoding import encode
from embeddings.errors import FormatError, SettingError
from embeddings.text import SplitSentences
from tests.corpus.samples import sentences_of, tags_of, tiny_limits, zipf_sentences

FORMAT_1 = Path(__file__).parents[1] / "data" / "format1"


def test_a_saved_corpus_is_the_same_corpus(tmp_path):
    texts = [" ".join(tokens).replace("w2 ", "w2. W2 ") for tokens in zipf_sentences(1500)]
    how = {"pipeline": Pipeline([SplitSentences()]), "phrases": Phrases(min_count=1, threshold=0.01)}
    corpus = Corpus.from_texts(texts, [[number, "all"] for number in range(len(texts))], **how)
    corpus.save(path := tmp_path / "corpus.emb")
    fresh, saved = encode(corpus, tagged=True), encode(Corpus(path), tagged=True)
    assert len(fresh.pipeline._phrases[0].scores) > 1000  # too many for the file's header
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
