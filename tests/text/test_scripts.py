"""Scripts that are written without spaces."""

import pickle

import numpy as np
import pytest

from embeddings import Corpus, Pipeline, Word2Vec, load
from embeddings.errors import InputError, SettingError
from embeddings.text import Lowercase, Normalize, Segmenter, UnicodeWords
from embeddings.text.tokenizers import may_be_unspaced, word_segments
from tests.corpus.samples import tiny_limits

SMALL = {"vector_size": 8, "min_count": 1, "sample": 0, "workers": 1}
CHINESE, THAI = "北京 是 中华人民共和国 的 首都", "ฉัน ชอบ อ่าน หนังสือ มาก"
RAW_CHINESE, RAW_THAI = CHINESE.replace(" ", ""), THAI.replace(" ", "")
ENGLISH = ["the horses ran home over the hill"] * 40


def trained(texts, **settings):
    return Word2Vec(Corpus.from_texts(texts, **settings), **SMALL)


@pytest.mark.parametrize(
    "text", [CHINESE, THAI, "人々 は 東京 で 食べる サボる", "2008年 买 t恤", "ភាសា ខ្មែរ"]
)
def test_segmented_text_stays_whole(text):
    assert Pipeline()(f"{text} 。") == text.split()
    assert list(Corpus.from_texts([text])) == [text.split()]
    with tiny_limits():
        assert set(trained([text] * 30).wv.index_to_key) == set(text.split())


def test_a_model_tokenizes_later_text_as_it_did_its_corpus(tmp_path):
    for corpus, tokens in ((CHINESE, ["北京"]), (RAW_CHINESE, ["北", "京"])):
        trained([corpus] * 30).save(tmp_path / "model.emb")
        model = load(tmp_path / "model.emb")
        assert model.pipeline("北京") == pickle.loads(pickle.dumps(model.pipeline))("北京") == tokens
        for others in ([], [CHINESE] * 9):
            batch = Corpus.from_texts(["北京", *others], pipeline=Pipeline())
            np.testing.assert_allclose(model.embed(batch)[0], model.embed([tokens])[0], atol=1e-6)


def test_a_quoted_word_does_not_choose_for_the_text_that_follows():
    with tiny_limits():
        assert "首" in trained(["we flew to 北京", *ENGLISH, *[RAW_CHINESE] * 30]).wv


@pytest.mark.parametrize("text", [RAW_THAI, "ຂ້ອຍມັກອ່ານປຶ້ມຫຼາຍ", "ខ្ញុំចូលចិត្តអានសៀវភៅ", "ကျွန်တော်စာဖတ်ရတာကြိုက်တယ်"])
def test_an_unsegmented_alphabet_needs_a_segmenter(text):
    with pytest.raises(InputError, match="segmenter"):
        trained([text] * 30)
    halves = Segmenter(lambda text: [text[:5], text[5:]])
    assert len(trained([text] * 30, pipeline=Pipeline([halves])).wv) == 2


def test_quotations_and_queries_are_not_refused():
    model = trained([*ENGLISH, f"he said {RAW_THAI}"])
    assert RAW_THAI in model.wv and model.embed([RAW_THAI]).any()
    assert model.predict_output_word([RAW_THAI])


def test_segmented_and_raw_chinese_do_not_meet_in_one_model(tmp_path):
    model = trained([CHINESE] * 30)
    with pytest.raises(InputError, match="segmenter"):
        model.update(Corpus.from_texts([RAW_CHINESE] * 30))
    Corpus.from_texts([RAW_CHINESE] * 30).save(tmp_path / "raw.emb")
    with pytest.raises(SettingError, match="tokenized differently"):
        model.update(Corpus(tmp_path / "raw.emb"))


def test_a_pipeline_that_was_saved_without_a_rule_cuts_every_script():
    data = Pipeline().to_data()
    data["steps"][1] = {"step": "UnicodeWords"}
    saved = Pipeline.from_data(data)
    assert saved == Pipeline([Normalize(), UnicodeWords("annex29"), Lowercase()])
    assert Pipeline.from_data(saved.to_data()) == saved
    assert saved("北京 มาก") == list("北京มาก")
    assert "北京" not in trained([CHINESE] * 30, pipeline=saved).wv.index_to_key


def test_letters_of_spaced_scripts_are_one_word_by_unicodes_rules_too():
    letters = [each for each in map(chr, range(0x110000)) if each.isalpha() and not may_be_unspaced(each)]
    words = [f"a{letter}{letter}a" for letter in letters]
    assert word_segments(" ".join(words))[::2] == UnicodeWords()(" ".join(words)) == words
