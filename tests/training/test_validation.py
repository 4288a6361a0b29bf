import os
import random
import time

import pytest

from benchmarks.hangs import faults
from benchmarks.hangs.subjects import bits
from embeddings import Corpus, Word2Vec
from embeddings.errors import EmbeddingsWarning, InputError, SettingError
from tests.training.samples import TEXTS, Unread, callback, column, tagged, train

EVERY_SCORE = {"validation_duty": 1}


def topical(seed, count):
    """Each text draws on one of four topics of ten words."""
    draw = random.Random(seed)
    return [[f"t{number % 4}w{draw.randrange(10)}" for _ in range(12)] for number in range(count)]


@pytest.mark.parametrize("separator", ["\t", ","])
def test_a_word_pair_file_gives_the_rank_correlation(kind, separator, tmp_path):
    rows = [(f"word{n}", f"word{n + 20}", str(n)) for n in range(20)]
    (path := tmp_path / "pairs").write_text("".join(separator.join(row) + "\n" for row in rows))
    model = train(kind, validation=path, **EVERY_SCORE)
    assert None not in column(model, "score")
    assert model.history[-1]["score"] == pytest.approx(model.wv.evaluate_word_pairs(path)[1][0])


def test_an_analogy_file_gives_the_accuracy(kind, tmp_path):
    rows = [f"t{a}w{n} t{a}w{n + 1} t{3 - a}w{n} t{3 - a}w{n + 1}\n" for a in range(4) for n in range(9)]
    (path := tmp_path / "analogies").write_text(": topics\n" + "".join(rows))
    model = train(kind, tagged(topical(0, 400)), validation=str(path), epochs=5)
    assert model.history[-1]["score"] == pytest.approx(model.wv.evaluate_word_analogies(path)[0])


def test_held_out_text_gives_its_loss_and_is_not_trained_on(kind, tmp_path):
    documents, held_out = tagged(topical(0, 400)), topical(1, 40)
    (path := tmp_path / "held-out.txt").write_text("".join(" ".join(words) + "\n" for words in held_out))
    model = train(kind, documents, validation=held_out, **EVERY_SCORE)
    scores = column(model, "score")
    assert 0 < scores[-1] < scores[0]
    assert scores[-1] == pytest.approx(model.history[-1]["loss"], rel=0.3)
    assert bits(model) == bits(train(kind, documents))
    for same in (path, iter(held_out), Corpus(path, pretokenized=True)):
        assert column(train(kind, documents, validation=same, **EVERY_SCORE), "score") == scores


def test_a_falling_loss_is_a_gain(kind):
    model = train(kind, tagged(topical(0, 400)), validation=topical(1, 40), patience=1)
    assert len(model.history) == 3


def test_a_rising_loss_stops_the_run_and_the_lowest_is_restored():
    across_topics = [[f"t{number % 4}w{number % 10}" for number in range(200)]]
    seen, options = [], {"validation": across_topics, "patience": 2, "epochs": 20}
    note = callback(on_epoch_end=lambda model: seen.append(bits(model)))
    model = train(Word2Vec, topical(0, 400), callbacks=[note], **options)
    losses = column(model, "score")
    assert len(losses) < 20 and bits(model) == seen[losses.index(min(losses))] != seen[-1]


@pytest.mark.parametrize("mode", [{}, {"workers": 2, "reproducible": True, "rounds": 4}])
def test_early_stopping_within_an_epoch_restores_every_table(kind, mode):
    scores, seen = iter([1, 2, 9, 0, 0, 0, 0]), []
    model = train(
        kind,
        epochs=10,
        validation=lambda model: seen.append(bits(model)) or next(scores),
        validate_every=0.5,
        patience=2,
        **mode,
    )
    assert column(model, "score") == [1, 2, 9, 0, 0]
    assert column(model, "event") == ["validation", "epoch"] * 2 + ["validation"]
    assert column(model, "epoch") == pytest.approx([0.5, 1, 1.5, 2, 2.5], abs=0.05)
    assert bits(model) == seen[2] != seen[-1]


def test_slow_scoring_is_skipped_by_default_but_never_in_a_reproducible_run():
    slow = {"validation": lambda model: time.sleep(0.05) or 1.0, "validate_every": 0.25, "workers": 2}
    clocked = train(Word2Vec, **slow)
    scores = [score for score in column(clocked, "score") if score is not None]
    assert 2 <= len(scores) < 12 and clocked.history[-1]["scoring_seconds"] >= 0.05 * len(scores)
    assert column(train(Word2Vec, reproducible=True, rounds=4, **slow), "score") == [1.0] * 12


def test_a_duty_that_cannot_apply_is_announced():
    with pytest.warns(EmbeddingsWarning, match="validation_duty has no effect"):
        train(Word2Vec, validation=lambda model: 1, patience=9, validation_duty=0.5)


@pytest.mark.parametrize("value", [None, float("nan"), "0.5", (0.5, [])])
def test_a_score_must_be_a_finite_number(value):
    with pytest.raises(InputError, match="must give a finite number"):
        train(Word2Vec, validation=lambda model: value)


def test_an_error_of_the_callable_reaches_the_caller():
    with pytest.raises(faults.Planted):
        train(Word2Vec, validation=lambda model: faults.fail())


def test_what_cannot_be_scored_is_refused_before_training(tmp_path):
    (path := tmp_path / "pairs").write_text("tiger\tcat\t7\nbook\tpaper\t6\ncar\tplane\t5\n")
    with faults.in_workers(faults.fail):
        with pytest.raises(InputError, match="too few of its words"):
            train(Word2Vec, validation=path)
        with pytest.raises(InputError, match="no word of the vocabulary"):
            train(Word2Vec, validation=[["tiger", "cat"]])


def test_a_wide_table_of_pairs_is_not_taken_for_text(tmp_path):
    rows = "".join(f"word{n}\tword{n + 20}\tA\t{n}.5\t{n % 3}.7\t{n % 7}.8\n" for n in range(20))
    (path := tmp_path / "wide").write_text("word1\tword2\tPOS\tSimLex999\tconc(w1)\tconc(w2)\n" + rows)
    (plain := tmp_path / "plain").write_text("".join(f"word{n}\tword{n + 20}\t{n}.5\n" for n in range(20)))
    model = train(Word2Vec, validation=path)
    assert model.history[-1]["score"] == pytest.approx(model.wv.evaluate_word_pairs(plain)[1][0])
    path.write_text(rows)
    with pytest.raises(InputError, match="could each be the score"):
        train(Word2Vec, Unread(), validation=path)


def test_a_table_of_texts_is_held_out_text(tmp_path):
    rows = "".join(f"spam\t{' '.join(words)}\n" for words in TEXTS[:30])
    (path := tmp_path / "held-out.tsv").write_text("label\ttext\n" + rows)
    model = train(Word2Vec, Corpus.from_texts([" ".join(words) for words in TEXTS]), validation=path)
    assert model.history[-1]["score"] > 1


@pytest.mark.parametrize("length", [5, 12])
@pytest.mark.parametrize("prefix", ["", "node"])
def test_walks_of_one_length_are_held_out_text(tmp_path, length, prefix):
    draw = random.Random(1)
    walks = [[f"{prefix}{draw.randrange(50)}" for _ in range(length)] for _ in range(300)]
    (path := tmp_path / "walks.txt").write_text("".join(" ".join(walk) + "\n" for walk in walks[:60]))
    from_file, from_list = (
        train(Word2Vec, walks, validation=each, **EVERY_SCORE) for each in (path, walks[:60])
    )
    assert column(from_file, "score") == column(from_list, "score")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(SettingError, match="cannot read the pipe"):
        train(Word2Vec, Unread(), validation=tmp_path / "pipe")
