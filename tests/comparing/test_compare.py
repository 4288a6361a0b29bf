import collections
import itertools
import json

import numpy as np
import pytest

from embeddings import Corpus, EmbeddingsError, EmbeddingsWarning, KeyedVectors, Word2Vec, compare
from embeddings.corpus import resampling
from embeddings.vectors.evaluation.change import interval
from tests.cli.running import runner
from tests.corpus.samples import counts_in
from tests.pickles import modules_named_by
from tests.topics import TOPICS, WORDS_EACH, topic_documents, word_at
from tests.training.samples import callback

SMALL = {"vector_size": 12, "workers": 1, "epochs": 3}
MOVED, THINNED = word_at(0), word_at(2)
OLD, SAME = topic_documents(seed=1), topic_documents(seed=2)
# One word leaves its topic for the next. Another keeps its meaning, and loses most of its uses.
NEW = [
    [
        {MOVED: "gone", word_at(1): MOVED}.get(word, word)
        for word in words
        if word != THINNED or number % (4 * TOPICS) < TOPICS
    ]
    for number, words in enumerate(SAME)
]


@pytest.fixture(scope="module")
def found():
    return compare(OLD, NEW, **SMALL)


def test_a_planted_change_comes_first_with_its_neighbours(found):
    first = found[0]
    assert first == found.find(MOVED) and first.flagged and len(found.flagged) <= 2
    assert first.control < first.low <= first.change <= first.high
    for topic, neighbours in enumerate((first.old_neighbours, first.new_neighbours)):
        assert len(neighbours) == 5 and set(neighbours) < {
            word_at(topic + TOPICS * n) for n in range(WORDS_EACH)
        }
    assert (first.old_count, first.new_count) == tuple(
        sum(d.count(MOVED) for d in side) for side in (OLD, NEW)
    )


def test_a_pickle_names_only_the_package(found):
    assert modules_named_by(found) == {"embeddings"}


def test_a_word_that_only_became_rarer_is_not_flagged(found):
    thinned = found.find(THINNED)
    assert thinned.new_count < thinned.old_count / 2 and not thinned.flagged


def test_next_to_nothing_is_flagged_between_like_corpora():
    found = compare(iter(OLD), iter(SAME), **SMALL)
    assert len(found.flagged) <= 1
    assert found.mean_change == pytest.approx(found.mean_control, rel=0.3)


def test_few_documents_are_shuffled_as_passages():
    old, new = ([[word for words in side for word in words]] for side in (OLD, NEW))
    with pytest.warns(EmbeddingsWarning, match="too few documents"):
        assert compare(old, new, 3, **SMALL)[0].word == MOVED


def test_dealing_keeps_each_document_whole(monkeypatch):
    monkeypatch.setattr(resampling, "BLOCK", 100)  # in place of a million words
    # Each document has a word of its own, which tells where it went.
    documents, models = [[f"d{number}", *words[number % 9 :]] for number, words in enumerate(OLD[:60])], []
    sides = [[[], *documents[:25], []], [*documents[25:40], [], *documents[40:]]]
    compare(*sides, 2, min_count=1, callbacks=[callback(on_train_end=models.append)], **SMALL)
    assert len(models) == 8
    for model in models:
        dealt = [words for words in documents if words[0] in model.wv]
        assert counts_in(model) == collections.Counter(itertools.chain.from_iterable(dealt))
    for side, model in zip(sides, models, strict=False):  # the first two have the real split
        expected = Word2Vec(side, sg=1, min_count=1, seed=model.seed, **SMALL)
        np.testing.assert_array_equal(model.wv.vectors, expected.wv.vectors)


@pytest.mark.parametrize(("runs", "places"), [(2, (0, 1)), (5, (0, 4)), (8, (1, 6)), (20, (5, 14))])
def test_the_interval_holds_the_median(runs, places):
    """By the private function, since a comparison does not show the runs that it ranks."""
    assert interval(np.random.default_rng(0).permutation(runs)) == places


@pytest.mark.parametrize(
    ("new", "settings", "cause"),
    [
        ([], {}, "new corpus has no words"),
        (NEW, {"runs": 1}, "runs"),
        (NEW, {"min_count": 10**4}, "lower min_count"),
        (NEW, {"checkpoint": "folder"}, "leave out checkpoint"),
        (NEW, {"sentences": OLD}, "leave out sentences"),
        (KeyedVectors(4), {}, "two corpora.*align"),
        (NEW, {"epoch": 1}, "no argument 'epoch'"),
    ],
)
def test_refusals(new, settings, cause):
    with pytest.raises(EmbeddingsError, match=cause):
        compare(OLD, new, **SMALL | settings)


def test_the_command_gives_what_python_does(capsys, monkeypatch, tmp_path):
    pytest.importorskip("matplotlib")
    run = runner(capsys, monkeypatch, tmp_path)
    texts = {"old": [" ".join(words) for words in OLD], "new": [" ".join(words) for words in NEW]}
    (tmp_path / "all.csv").write_text(
        "era,text\n" + "".join(f"{era},{t}\n" for era in texts for t in texts[era])
    )
    for era, own in texts.items():
        (tmp_path / f"{era}.txt").write_text("\n".join(own))
    flags = "--runs 2 --vector-size 12 --workers 1 --epochs 3 --topn 3"
    expected = [each._asdict() for each in compare("old.txt", Corpus("new.txt"), 2, **SMALL)[:3]]
    assert json.loads(run(f"compare old.txt new.txt {flags} --json").out)["words"] == expected
    shown = run(f"compare all.csv --old era=old --new era=new {flags} --plot moved.svg").out
    assert shown.splitlines()[3].startswith(MOVED) and f">{MOVED}<" in (tmp_path / "moved.svg").read_text()
    for result in (shown, (tmp_path / "moved.svg").read_text()):
        assert "over training seeds, not over documents" in result
    assert "second corpus" in run("compare all.csv --old era=old", status=2).err
    assert "must end in" in run("compare old.txt new.txt --plot moved.doc", status=2).err
