"""What is particular to PositionalCBOW. tests/contract has what it shares with the other models."""

import logging

import numpy as np
import pytest

from benchmarks.parity.tasks import planted
from embeddings import KeyedVectors, PositionalCBOW, load, save_facebook_model, to_gensim
from embeddings.errors import SettingError, WrongTypeError
from tests.cli.running import runner
from tests.topics import topic_documents, word_score

TEXTS = topic_documents()
SMALL = {"vector_size": 12, "min_count": 1, "workers": 1}


def test_the_weights_find_the_places_that_matter():
    """Two streams take turns, each on a topic of its own, so only every second word says anything."""
    random = np.random.default_rng(0)
    topics = np.tile(random.integers(10, size=(4000, 2)), 6)
    model = PositionalCBOW(10 * topics + random.integers(10, size=topics.shape), window=2, epochs=10, **SMALL)
    far_left, left, right, far_right = np.abs(model.position_weights).mean(axis=1)
    assert min(far_left, far_right) > 2 * max(left, right)
    assert {word // 10 for word, _ in model.predict_output_word([30, 70, 71, 31], 5)} == {3}


@pytest.mark.parametrize(
    ("effort", "epochs", "alpha", "start"), [("quick", 10, 0.047, 0.41), ("full", 40, 0.024, 0.21)]
)
def test_effort_chooses_what_is_not_given_and_says_so(effort, epochs, alpha, start, caplog):
    """The numbers follow from the rules in docs/tuning.md, for 18,000 words."""
    with caplog.at_level(logging.INFO, "embeddings"):
        model = PositionalCBOW(TEXTS, effort=effort, negative=7, **SMALL)
    assert (model.epochs, model.alpha, model.start) == (epochs, alpha, start)
    assert (model.negative, model.sample, len(model.history)) == (7, 0.0079, epochs)
    assert f"epochs={epochs}, alpha={alpha}" in caplog.text and "negative" not in caplog.text
    assert word_score(model) > 0.9


def test_a_setting_that_is_assigned_or_given_later_is_kept(tmp_path):
    PositionalCBOW(**SMALL).save(tmp_path / "empty.emb")
    model = load(tmp_path / "empty.emb")
    model.epochs = model.epochs
    before = model.epochs, model.alpha, model.start
    model.build_vocab(TEXTS, sample=0.25)
    assert (model.epochs, model.sample) == (before[0], 0.25) and model.start != before[2]
    assert model.automatic == ["negative", "alpha", "start", "ns_exponent"]
    assert 0.9 * model.start < np.abs(model.input_rows).max() <= model.start


def test_larger_corpora_get_fewer_epochs_at_a_higher_rate():
    models = [PositionalCBOW(**SMALL) for _ in range(3)]
    for model, count in zip(models, (90, 1700, 15_000), strict=True):
        model.build_vocab_from_freq(dict.fromkeys(range(10_000), count))
    assert [model.epochs for model in models] == [13, 4, 2]
    assert models[0].alpha < models[1].alpha < models[2].alpha


def test_frozen_and_pretrained_words_keep_their_direction():
    words = sorted({word for text in TEXTS for word in text})[:3]
    start = KeyedVectors(12)
    start.add_vectors(words, np.random.default_rng(0).normal(size=(3, 12)))
    model = PositionalCBOW(TEXTS, pretrained=start, freeze=words[:2], epochs=3, **SMALL)
    errors = np.abs(model.wv[words] - start.get_normed_vectors()).max(axis=1)
    assert (errors < 1e-6).tolist() == [True, True, False]


def test_a_whole_pretrained_model_gives_all_its_tables():
    base, model = PositionalCBOW(TEXTS, epochs=2, **SMALL), PositionalCBOW(**SMALL)
    model.build_vocab(TEXTS)
    model.train(TEXTS, pretrained=base, epochs=1, start_alpha=1e-9, end_alpha=0)
    for name in ("input_rows", "syn1neg", "position_weights"):
        np.testing.assert_allclose(getattr(model, name), getattr(base, name), atol=1e-5)


def test_held_out_text_is_scored_without_changing_the_model():
    plain, scored = (
        PositionalCBOW(TEXTS[50:], epochs=4, reproducible=True, **SMALL, **more)
        for more in ({}, {"validation": TEXTS[:50]})
    )
    assert scored.history[-1]["score"] < scored.history[0]["score"]
    assert np.array_equal(plain.wv.vectors, scored.wv.vectors)


@pytest.mark.parametrize(
    "settings", [{"effort": "most"}, {"window": None}, {"window": 5000}, {"negative": 0}, {"start": 0}]
)
def test_what_cannot_work_is_refused(settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        PositionalCBOW(**settings)


def test_a_conversion_that_cannot_hold_it_offers_the_vectors(tmp_path):
    model = PositionalCBOW(TEXTS, epochs=1, **SMALL)
    with pytest.raises(WrongTypeError, match=r"wv\.save_word2vec_format"):
        save_facebook_model(model, tmp_path / "m.bin")
    pytest.importorskip("gensim")
    with pytest.raises(WrongTypeError, match=r"to_gensim\(model.wv\)"):
        to_gensim(model)
    assert np.array_equal(to_gensim(model.wv).vectors, model.wv.vectors)


def test_the_commands_describe_and_draw_it(capsys, monkeypatch, tmp_path):
    run = runner(capsys, monkeypatch, tmp_path)
    assert (
        "For quick effort"
        in run("train lines.txt -o m.emb --model positional --effort quick --vector-size 12").err
    )
    assert "positional" in run("info m.emb").out
    run("plot m.emb --positions -o weights.svg")
    assert "place beside the centre word" in (tmp_path / "weights.svg").read_text()


@pytest.mark.parametrize("effort", ["quick", "full"])
@pytest.mark.parametrize("shape", [{"dominant": 0.7}, {"repeats": 10}])
def test_it_learns_from_skewed_data(effort, shape):
    task = planted(400, 10 if "repeats" in shape else 40, **shape)
    assert task.score(PositionalCBOW(task.sentences, effort=effort, **SMALL)) > 0.9


def test_walks_in_which_every_word_is_rare_do_not_make_it_diverge():
    random = np.random.default_rng(0)
    walks = 5 * random.integers(1000, size=(3000, 1)) + random.integers(5, size=(3000, 80))
    model = PositionalCBOW(walks, epochs=1, effort="quick", **SMALL | {"vector_size": 100})
    assert (
        np.mean(
            [
                model.wv.most_similar(node, topn=1)[0][0] // 5 == node // 5
                for node in model.wv.index_to_key[:200]
            ]
        )
        > 0.9
    )
