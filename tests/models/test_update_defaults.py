"""With no option given, an update improves a model, and does just what it was asked."""

import copy
import shutil

import numpy as np
import pytest

from embeddings import Corpus, Doc2Vec, FastText, PositionalCBOW, TaggedDocument, Word2Vec, load
from embeddings.errors import InputError
from tests.cli.running import TINY, runner
from tests.topics import TOPICS, WORDS_EACH, tagged, topic_documents, word_at, word_score

SMALL = {"vector_size": 16, "workers": 1, "min_count": 1, "sample": 0}
KINDS = {
    "skipgram": lambda text, **more: Word2Vec(text, sg=1, **SMALL | more),
    "cbow": lambda text, **more: Word2Vec(text, **SMALL | more),
    "hs": lambda text, **more: Word2Vec(text, sg=1, hs=1, negative=0, **SMALL | more),
    "subwords": lambda text, **more: FastText(text, sg=1, bucket=5000, **SMALL | more),
    "positional": lambda text, **more: PositionalCBOW(text, epochs=5, **SMALL | more),
}
every_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
TEXT = topic_documents()
# Words of four topics, which this text alone would make alike.
ODD_NIGHT = [[word_at(0), word_at(1), word_at(2), word_at(3)] * 2] * 10
NEW_WORD = [[word.replace(word_at(0), "novel") for word in words] for words in TEXT[::TOPICS]]
FIRST_TOPIC = {word_at(number * TOPICS) for number in range(WORDS_EACH)}


def untagged(text):
    return Corpus.from_texts(list(map(" ".join, text)), pretokenized=True)


def moved(model, before):
    return np.linalg.norm(model.wv[word_at(1)] - before.wv[word_at(1)])


def nearest(model, word):
    return {other for other, _ in model.wv.most_similar(word, topn=5)}


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    for name, text in (("first", TEXT), ("new", NEW_WORD), ("odd", ODD_NIGHT)):
        (tmp_path / f"{name}.txt").write_text("\n".join(map(" ".join, text)))
    return runner(capsys, monkeypatch, tmp_path)


@every_kind
def test_a_little_text_does_not_overwrite_much(make):
    model = make(TEXT)
    before, restarted = copy.deepcopy(model), copy.deepcopy(model)
    model.update(ODD_NIGHT[:1])
    restarted.update(ODD_NIGHT[:1], alpha=model.alpha)
    assert 0 < moved(model, before) < 0.8 * moved(restarted, before) and word_score(model) > 0.95


@every_kind
def test_a_new_word_learns_at_once(make):
    model = make(TEXT)
    model.update(NEW_WORD)
    assert nearest(model, "novel") <= FIRST_TOPIC


@every_kind
def test_two_calls_do_the_same_even_across_a_save(make, tmp_path):
    model = make(TEXT)
    (other := copy.deepcopy(model)).build_vocab(NEW_WORD, update=True)
    other.save(tmp_path / "m.emb")
    (other := load(tmp_path / "m.emb")).train(NEW_WORD)
    model.update(NEW_WORD)
    assert np.array_equal(model.wv.vectors, other.wv.vectors) and list(other.wv.expandos) == ["count"]


def test_a_given_rate_is_kept_to_and_holds_for_that_call():
    model = KINDS["skipgram"](TEXT)
    (other := copy.deepcopy(model)).build_vocab(ODD_NIGHT, update=True)
    other.train(ODD_NIGHT, start_alpha=0.01)
    model.update(ODD_NIGHT, alpha=0.01)
    assert np.array_equal(model.wv.vectors, other.wv.vectors) and model.alpha == 0.025


def test_a_tag_of_many_documents_is_not_overwritten():
    model = Doc2Vec(
        [TaggedDocument(words, [f"t{n % TOPICS}"]) for n, words in enumerate(TEXT)], dm=0, **SMALL
    )
    model.update([TaggedDocument(TEXT[1], ["t0"])])
    assert [found[0][0] for found in model.nearest_labels(TEXT[:2])] == ["t0", "t1"]
    assert model.dv.similarity("t0", "t1") < 0.5


def test_the_tree_stays_shallow_and_whole_over_many_updates():
    model = Word2Vec(TEXT[:60], sg=1, hs=1, negative=0, epochs=1, **SMALL)
    for number in range(80):
        model.update([[f"new{number}", f"other{number}", word_at(0)] * 3])
    pairs = [[word_at(0), word] for word in model.wv.index_to_key]
    assert len(model.syn1) == len(model.wv) and model.score(pairs).min() > -60
    model.wv.vectors[:] = 0  # every step then has even odds, and those of a whole tree's leaves add up to 1
    to_first = model.score([[word_at(0)] * 2])[0] / 2
    assert np.exp(model.score(pairs) - to_first).sum() == pytest.approx(1, abs=1e-3)


@every_kind
@pytest.mark.parametrize("table", ["words", "outputs"])
def test_freezing_a_table_holds_its_old_rows_for_one_update(make, table):
    model = make(TEXT)

    def rows():
        name = "vectors_vocab" if isinstance(model, FastText) else "vectors"
        held = getattr(model.wv, name) if table == "words" else model.syn1 if model.hs else model.syn1neg
        return held[: WORDS_EACH * TOPICS].copy()

    before = rows()
    model.update(NEW_WORD, freeze=table)
    assert np.array_equal(rows(), before) and nearest(model, "novel") <= FIRST_TOPIC
    model.update(NEW_WORD)
    assert not np.array_equal(rows(), before)


def test_the_first_runs_freeze_does_not_reach_an_update():
    model = KINDS["skipgram"](TEXT, freeze=[word_at(1)])
    before = copy.deepcopy(model)
    model.train(ODD_NIGHT)
    assert not moved(model, before)
    model.update(ODD_NIGHT)
    assert moved(model, before)


@pytest.mark.parametrize("limit", ["max_final_vocab", "max_vocab_size"])
@pytest.mark.parametrize("call", ["update", "build_vocab"])
def test_a_limit_on_the_vocabulary_is_not_outgrown(limit, call):
    model = Word2Vec([["a", "b", "c"]] * 9, **SMALL, **{limit: 5})
    for night in "xy":
        text = [["a", "b", f"{night}{n}"] for n in range(4) for _ in range(2 + n)]
        model.update(text) if call == "update" else model.build_vocab(text, update=True)
    assert model.wv.index_to_key == ["a", "b", "c", "x3", "x2"]


@pytest.mark.parametrize("tag", [str, int])
def test_forgotten_tags_are_refused(tag):
    model = Doc2Vec([TaggedDocument(words, [tag(n)]) for n, words in enumerate(TEXT[:30])], **SMALL)
    for add in (model.update, lambda corpus: model.build_vocab(corpus, update=True)):
        with pytest.raises(InputError, match="the new ones have none"):
            add(untagged(TEXT[30:40]))
    assert len(model.dv) == 30


def test_untagged_documents_keep_their_own_rows(tmp_path):
    old, new = untagged(TEXT[:30]), untagged(TEXT[30:60])
    model = Doc2Vec(old, dm=0, **SMALL)
    before = model.dv.vectors.copy()
    with pytest.raises(InputError, match="not a corpus that the model has numbered"):
        model.train(new)
    model.build_vocab(new, update=True)
    model.save(tmp_path / "m.emb")
    model = load(tmp_path / "m.emb")
    for _ in range(2):
        model.train(new)
    added = model.dv.vectors[30:].copy()
    assert np.array_equal(model.dv.vectors[:30], before) and added.any(axis=1).all()
    model.train(old)
    assert np.array_equal(model.dv.vectors[30:], added) and (model.dv.vectors[:30] != before).all()
    model.train(untagged(TEXT[:60]))
    assert (model.dv.vectors[30:] != added).all()


@pytest.mark.parametrize("settings", [{"dm": 0}, {"dm": 1}, {"dm": 1, "dm_concat": 1}])
def test_a_document_that_taught_nothing_has_zeros(settings):
    model = Doc2Vec(tagged([[], ["rare"], *TEXT[:60]]), **SMALL | {"min_count": 2} | settings)
    model.update([TaggedDocument(["odd"], ["blank"]), TaggedDocument(TEXT[0], ["full"])])
    assert [tag for tag in model.dv.index_to_key if not model.dv[tag].any()] == [0, 1, "blank"]


def test_one_folder_serves_every_night_even_after_a_rollback(run):
    nightly = "--continue m.emb -o m.emb --checkpoint run --resume"
    run(f"train first.txt -o m.emb {TINY}")
    shutil.copy("m.emb", "backup.emb")
    run(f"train odd.txt {nightly}")
    shutil.copy("backup.emb", "m.emb")
    run(f"train new.txt {nightly}")
    assert "novel" in load("m.emb").wv and load("m.emb").train_count == 2
    assert "has had this update" in run(f"train new.txt {nightly}").err
    for count, flags in enumerate(["--epochs 2", "--alpha 0.025", "--alpha 0.025 --freeze words"], 3):
        run(f"train new.txt {nightly} {flags}")  # the same text, but another command
        assert load("m.emb").train_count == count
    run(f"train odd.txt -o m.emb {TINY} --checkpoint run --resume")
    assert len(load("m.emb").wv) == 4


def test_a_csv_log_updates_a_model_of_integers(tmp_path):
    (log := tmp_path / "log.csv").write_text(
        "user,item\n" + "".join(f"{n // 4},{n % 7}\n" for n in range(80))
    )
    model = Word2Vec([list(range(7))] * 9, **SMALL)
    model.update(Corpus(log, text="item", group_by="user"))
    assert model.wv.index_to_key == list(range(7)) and model.wv.get_vecattr(0, "count") == 9 + 12


def test_a_file_does_not_take_the_vector_of_its_namesake_in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, name in (("jan", "1.txt"), ("feb", "2.txt"), ("mar", "1.txt")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).write_text(" ".join(TEXT[0] * 20))
    model = Doc2Vec(Corpus("jan", format="files"), **SMALL)
    model.update(Corpus("feb", format="files"))
    model.update(Corpus(tmp_path / "jan", format="files"))
    before = model.dv.vectors.copy()
    for call in (model.update, model.train):
        with pytest.raises(InputError, match=r"'1.txt' from another folder.*'mar/\*'"):
            call(Corpus("mar", format="files"))
    assert np.array_equal(model.dv.vectors, before)
    model.update(Corpus("mar/*", format="files"))
    assert model.dv.index_to_key == ["1.txt", "2.txt", "mar/1.txt"]


@pytest.mark.parametrize("size", [1, 7, 24])
def test_just_the_documents_that_taught_nothing_have_zeros_wherever_they_stand(size):
    blank = {0, 1, 777, 1023, 1024, 2049, 2999}
    documents = [TaggedDocument([] if n in blank else ["a", "b", "c"], [n]) for n in range(3000)]
    model = Doc2Vec(documents, vector_size=size, dm=0, epochs=3, sample=0, workers=1)
    assert set(np.flatnonzero(~model.dv.vectors.any(axis=1)).tolist()) == blank
