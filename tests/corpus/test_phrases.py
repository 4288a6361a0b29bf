import pickle
import warnings
from pathlib import Path

import pytest
from hypothesis import strategies as st

from embeddings import Corpus, FrozenPhrases, KeyedVectors, Phrases, Pipeline, TaggedDocument, Word2Vec
from embeddings.errors import EmbeddingsWarning, SettingError, StateError, WrongTypeError
from embeddings.text import Whitespace
from embeddings.text import pipeline as pipelines
from tests.corpus.samples import SMALL, examples, tiny_limits, zipf_sentences

FORMAT_1 = Path(__file__).parents[1] / "data" / "format1"
CITY = [["the", "bank", "of", "new", "york", f"w{number}"] for number in range(30)]
WORDS = st.sampled_from(["a", "b", "é", "of", "the", "a_b", "b_of", "_", "漢字"])
SCORINGS = [{"threshold": 0.1}, {"scoring": "npmi", "threshold": 0.1}]


def by_count(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
    return bigram_count


def assert_same_as_gensim(sentences, **options):
    theirs = pytest.importorskip("gensim.models.phrases").Phrases(sentences, **options)
    with tiny_limits():
        ours = Phrases(sentences, **options)
        assert dict(ours.vocab) == theirs.vocab and ours.corpus_word_count == theirs.corpus_word_count
        assert ours.export_phrases() == pytest.approx(theirs.export_phrases())
        assert ours.find_phrases(sentences) == pytest.approx(theirs.find_phrases(sentences))
        for own in (ours, ours.freeze()):  # gensim's frozen phrases differ where a word holds the delimiter
            assert list(own[sentences]) == [own[s] for s in sentences] == [theirs[s] for s in sentences]


@examples(
    30,
    150,
    st.lists(st.lists(WORDS, max_size=25), max_size=8),
    st.sets(WORDS, max_size=2),
    st.sampled_from(SCORINGS),
)
def test_small_corpora_give_gensims_phrases(sentences, connectors, scoring):
    assert_same_as_gensim([["a", "b"], *sentences], min_count=1, connector_words=connectors, **scoring)


@pytest.mark.parametrize("scoring", [*SCORINGS, {"scoring": by_count, "threshold": 3, "delimiter": "++"}])
def test_a_larger_corpus_gives_gensims_phrases(scoring):
    assert_same_as_gensim(zipf_sentences(), min_count=2, connector_words={"w1", "w3"}, **scoring)


def test_a_phrase_may_span_the_pieces_of_one_long_line():
    tokens = [token for sentence in zipf_sentences() for token in sentence]
    options = {"min_count": 1, "threshold": 0.5, "connector_words": {"w1", "w2"}}
    whole = Phrases([tokens], **options)
    with tiny_limits():
        assert dict(Phrases(Corpus.from_texts([" ".join(tokens)]), **options).vocab) == dict(whole.vocab)
        joined = list(Corpus.from_texts([" ".join(tokens)], phrases=Phrases(**options)))
    assert joined == [whole.freeze()[tokens]] != [tokens]


def test_long_words_are_spelled_whole():
    assert_same_as_gensim([["a" * 5000, "b" * 70, "c" * 9000]] * 3, min_count=1, threshold=0.1)


def test_counts_add_up():
    sentences = zipf_sentences()
    phrases = Phrases(iter(sentences[:90]))
    phrases.add_vocab(sentences[90:])
    assert dict(phrases.vocab) == dict(Phrases(sentences).vocab)


def test_max_vocab_size_forgets_the_rarest():
    with tiny_limits():
        phrases = Phrases(CITY + zipf_sentences(), max_vocab_size=100)
    assert len(phrases.vocab) <= 100 and phrases.min_reduce > 1 and phrases.vocab["new_york"] == 30


def test_a_second_stage_makes_longer_phrases():
    stage = Phrases(threshold=1, connector_words={"of", "the"})
    assert next(iter(Corpus.from_texts(CITY, phrases=stage))) == ["the", "bank_of_new", "york", "w0"]
    assert next(iter(Corpus.from_texts(CITY, phrases=[stage] * 2))) == ["the", "bank_of_new_york", "w0"]


def test_stacked_phrases_join_a_corpus_as_they_join_lists():
    sentences = CITY + zipf_sentences()
    corpus = Corpus.from_texts(list(map(" ".join, sentences)))
    pairs = Phrases(corpus, threshold=1)
    triples = Phrases(pairs[corpus], threshold=1)
    assert list(triples[pairs[corpus]]) == [triples[pairs[tokens]] for tokens in sentences]
    assert triples[pairs[CITY[0]]][0] == "the_bank_of_new"


@pytest.mark.parametrize("connectors", [set(), {"w1", "w3"}])
def test_a_frozen_second_stage_joins_what_it_did_before(tmp_path, monkeypatch, connectors):
    monkeypatch.setattr(pipelines, "_PHRASES_IN_HEADER", 1)
    sentences, options = zipf_sentences(600, 30), {"min_count": 1, "connector_words": connectors}
    pairs = list(Phrases(sentences, threshold=0.05, **options)[sentences])
    second = Phrases(pairs, threshold=1, **options)
    expected, frozen = [second[tokens] for tokens in pairs], second.freeze()
    assert any(token.count("_") > 1 for tokens in expected for token in tokens)
    frozen.save(tmp_path / "frozen")
    for copy in (frozen, FrozenPhrases.load(tmp_path / "frozen"), pickle.loads(pickle.dumps(frozen))):
        assert list(copy[pairs]) == [copy[tokens] for tokens in pairs] == expected
    pipeline = Pipeline([Whitespace(), frozen])
    assert connectors or pipeline.to_data()["phrases"][0]["refused"]
    (vectors := KeyedVectors(2)).pipeline = pipeline
    vectors.save(tmp_path / "vectors")
    for copy in (pickle.loads(pickle.dumps(pipeline)), KeyedVectors.load(tmp_path / "vectors").pipeline):
        assert [copy(" ".join(tokens)) for tokens in pairs] == expected


def test_tags_pass_through():
    joined = Phrases(CITY, threshold=1)[[TaggedDocument(["new", "york"], ["d"])]]
    assert list(joined) == list(joined) == [TaggedDocument(["new_york"], ["d"])]


def test_saving_and_pickling(tmp_path):
    phrases = Phrases(CITY, threshold=1, connector_words={"of"})
    for original in (phrases, phrases.freeze()):
        original.save(tmp_path / "saved")
        for copy in (type(original).load(tmp_path / "saved"), pickle.loads(pickle.dumps(original))):
            assert copy.find_phrases(CITY) == original.find_phrases(CITY) != {}


def test_a_scoring_function_is_asked_for_again(tmp_path):
    Phrases(CITY, scoring=lambda **counts: 0).save(tmp_path / "saved")
    with pytest.raises(StateError, match="Give it again"):
        Phrases.load(tmp_path / "saved")
    assert Phrases.load(tmp_path / "saved", scoring=by_count)[["new", "york"]] == ["new_york"]


def test_files_of_format_1_open():
    phrases = Phrases.load(FORMAT_1 / "phrases.emb")
    assert (phrases.vocab["bank_of_new"], phrases.corpus_word_count) == (30, 180)
    for loaded in (phrases, FrozenPhrases.load(FORMAT_1 / "frozen-phrases.emb")):
        assert loaded[["bank", "of", "new", "new", "york"]] == ["bank_of_new", "new_york"]


def test_mistakes_are_named():
    for options in (
        {"min_count": 0},
        {"threshold": 0},
        {"scoring": "npmi"},
        {"scoring": "pmi"},
        {"scoring": len},
    ):
        with pytest.raises(SettingError):
            Phrases(**options)
    with pytest.raises(WrongTypeError, match="split"):
        Phrases(CITY)["new york"]
    with pytest.raises(WrongTypeError, match="Document 0 is a string"):
        Phrases(["new york"])


@pytest.mark.parametrize("is_saved", [False, True])
def test_growing_a_vocabulary_says_that_it_learns_no_phrases_and_how_to(tmp_path, is_saved):
    def corpus(words, **how):
        texts = [f"x{number} {words}" for number in range(100)]
        if not is_saved:
            return Corpus.from_texts(texts, **how)
        Corpus.from_texts(texts).save(tmp_path / words)
        return Corpus(tmp_path / words, **how)

    model = Word2Vec(corpus("salt marsh", phrases=Phrases(threshold=1)), **SMALL)
    asking = corpus("sea otter", phrases=Phrases(threshold=1))
    with pytest.warns(EmbeddingsWarning, match=r"pipeline.then\(Phrases\(corpus"):
        model.build_vocab(asking, update=True)
    assert "sea_otter" not in model.wv
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert model.train(asking, epochs=1) == (300, 300)  # training wants the model's words
        model.pipeline = model.pipeline.then(Phrases(corpus("sea otter"), threshold=1))
        model.build_vocab(corpus("sea otter"), update=True)
    assert "sea_otter" in model.wv


def test_attributes_of_a_programs_own_are_saved(tmp_path):
    counted = Phrases([["new", "york"]] * 9, threshold=0.1)
    for phrases in (counted, counted.freeze()):
        phrases.source, phrases.reader = ["news"], open
        with pytest.raises(WrongTypeError, match="reader"):
            phrases.save(tmp_path / "phrases.emb")
        phrases.save(tmp_path / "phrases.emb", ignore=["reader"])
        assert type(phrases).load(tmp_path / "phrases.emb").source == ["news"]
