"""With max_waiting_words, a word that arrives slowly enters at last."""

import pytest

from embeddings import Word2Vec, load, to_gensim
from embeddings.errors import SettingError

COMMON = ["to", "be"] * 5


def started(text="slow", **more):
    model = Word2Vec(**{"vector_size": 4, "min_count": 3, "max_waiting_words": 100} | more)
    model.build_vocab([COMMON + text.split()])
    return model


def update(model, text, **more):
    model.build_vocab([text.split()], update=True, **more)
    return {word: model.wv.get_vecattr(word, "count") for word in model.wv.index_to_key[2:]}


def test_a_word_enters_with_all_of_its_count_and_waits_no_more():
    model = started()
    assert update(model, "slow to other") == {} and model.vocabulary_report["waiting_words"] == 2
    assert update(model, "slow") == {"slow": 3}
    report = model.vocabulary_report
    assert (report["waiting_words"], report["tokens"], report["kept_tokens"]) == (1, 1, 1)
    assert update(model, "slow to") == {"slow": 4} and model.wv.get_vecattr("to", "count") == 7


def test_without_the_keyword_nothing_waits():
    model = started(max_waiting_words=None)
    assert [update(model, "slow") for _ in range(4)] == [{}] * 4
    assert "waiting_words" not in model.vocabulary_report


def test_it_can_be_turned_on_and_off_later(tmp_path):
    started(max_waiting_words=None).save(tmp_path / "m.emb")
    model = load(tmp_path / "m.emb")
    model.max_waiting_words = 10
    assert update(model, "slow slow other other") == {} and update(model, "slow") == {"slow": 3}
    model.max_waiting_words = None
    assert "other" not in update(model, "other")
    model.max_waiting_words = 10
    assert "other" not in update(model, "other")


def test_words_that_stopped_coming_make_way():
    model = started("a a b b c c d d", max_waiting_words=4)
    for night in range(2):
        assert update(model, f"slow once{night}") == {} and model.vocabulary_report["waiting_words"] <= 4
    assert update(model, "slow d") == {"slow": 3}


def test_building_afresh_forgets_and_reset_from_copies():
    model, other = started("slow slow"), started("")
    other.reset_from(model)
    model.build_vocab([COMMON])
    assert update(model, "slow") == {} and update(other, "slow") == {"slow": 3}


def test_a_trim_rule_sees_the_whole_count_and_a_failed_update_counts_nothing():
    model, seen = started(), []
    with pytest.raises(ZeroDivisionError):
        update(model, "slow", trim_rule=lambda *_: 1 / 0)
    assert update(model, "slow slow", trim_rule=lambda word, count, least: seen.append(count) or 1) == {}
    assert seen == [3] and update(model, "slow") == {}


def test_counts_wait_by_every_way_of_building():
    model = started()
    model.build_vocab_from_freq({"slow": 1, "never": 0}, update=True)
    model.scan_vocab([["slow"]])
    assert model.prepare_vocab(update=True, dry_run=True)["num_retained_words"] == 1 and len(model.wv) == 2
    model.prepare_vocab(update=True)
    assert model.wv.get_vecattr("slow", "count") == 3 and model.vocabulary_report["waiting_words"] == 0


def test_a_resumed_run_keeps_them(tmp_path):
    for resume in (False, True):
        model = Word2Vec(
            [COMMON + ["slow"] * 4], sample=0, max_waiting_words=9, checkpoint=tmp_path, resume=resume
        )
    assert update(model, "slow") == update(load(tmp_path / "checkpoint.emb"), "slow") == {"slow": 5}


def test_such_a_model_converts_to_gensims():
    pytest.importorskip("gensim")
    assert to_gensim(started()).wv.index_to_key == ["be", "to"]


@pytest.mark.parametrize("most", [0, -1, 2.5])
def test_the_bound_is_a_positive_whole_number(most):
    with pytest.raises((SettingError, TypeError), match="max_waiting_words"):
        Word2Vec(max_waiting_words=most)
