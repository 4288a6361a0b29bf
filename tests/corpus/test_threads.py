"""Reading on several threads gives what one thread gives."""

import gzip
import json
import threading

import numpy as np
import pytest

from embeddings import Corpus, LineSentence, PathLineSentences, Pipeline, Word2Vec, text
from embeddings.corpus import backlog
from embeddings.corpus.chunk_cache import ChunkCache
from embeddings.corpus.encoder import encode
from embeddings.errors import InputError
from tests.corpus.samples import SMALL, counts_in, tiny_limits, zipf_sentences

pytestmark = pytest.mark.timeout(120)
LINES = [" ".join(words).replace("w1", "Él,the ").replace("w2", "x" * 12) for words in zipf_sentences(600)]
LINES[400] = "漢字 の 本 " * 5


@pytest.fixture
def folder(tmp_path):
    whole = "".join(line + "\n" for line in LINES)
    (tmp_path / "plain.txt").write_text(whole, "utf-8")
    (tmp_path / "packed.txt.gz").write_bytes(gzip.compress(whole.encode()))
    rows = "".join(json.dumps({"text": line, "tag": len(line)}) + "\n" for line in LINES)
    (tmp_path / "rows.jsonl").write_text(rows)
    (tmp_path / "parts").mkdir()
    for number in range(20):
        (tmp_path / "parts" / f"{number:02}.txt").write_text("\n".join(LINES[number::20]), "utf-8")
    return tmp_path


STOPPED = Pipeline().then(text.StopWords(), lambda word: [word, word] if "3" in word else word)
SOURCES = {
    "plain": lambda folder: Corpus(folder / "plain.txt"),
    "compressed": lambda folder: Corpus(folder / "packed.txt.gz", pipeline=STOPPED),
    "json lines": lambda folder: Corpus(folder / "rows.jsonl", tags="tag"),
    "several files": lambda folder: Corpus(folder / "parts"),
    "text and tables": lambda folder: Corpus([folder / "plain.txt", folder / "rows.jsonl", folder / "parts"]),
    "texts": lambda folder: Corpus.from_texts(LINES, pipeline=Pipeline([text.SplitSentences()])),
    "cut sentences": lambda folder: LineSentence(folder / "plain.txt", max_sentence_length=4),
    "first lines of each": lambda folder: PathLineSentences(folder / "parts", limit=7),
}


@pytest.mark.parametrize("max_vocab_size", [None, 20])
@pytest.mark.parametrize("source", SOURCES)
def test_the_ids_and_counts_are_the_same(folder, source, max_vocab_size):
    with tiny_limits():
        one, several = (
            encode(SOURCES[source](folder), tagged=None, max_vocab_size=max_vocab_size, workers=workers)
            for workers in (1, 4)
        )
    assert one.word_count > 1000
    assert (several.fingerprint, several.report) == (one.fingerprint, one.report)
    np.testing.assert_array_equal(several.counts, np.bincount(one.ids[one.ids >= 0]))


@pytest.mark.parametrize("workers", [1, 4])
def test_other_threads_scan_but_never_run_the_users_code(workers, monkeypatch):
    users, scanners, scan = set(), set(), ChunkCache.scan_text

    def noted(value, threads=users):
        threads.add(threading.current_thread())
        return value

    monkeypatch.setattr(ChunkCache, "scan_text", lambda *arguments: noted(scan(*arguments), scanners))
    corpus = Corpus.from_texts(map(noted, LINES), pipeline=Pipeline([noted, text.Whitespace(), noted]))
    with tiny_limits():
        Word2Vec(**SMALL | {"workers": workers}).build_vocab(corpus)
    assert users == {threading.current_thread()}
    assert bool(scanners - users) == (workers > 1)
    assert not any(thread.is_alive() for thread in scanners - users)


def test_a_fault_is_placed_at_its_own_line(folder):
    pipeline = Pipeline([text.Whitespace(), lambda word: "" if "本" in word else word], on_empty="raise")
    for name in ("plain.txt", "rows.jsonl"):
        with tiny_limits(), pytest.raises(InputError, match="line 401: The step"):
            Word2Vec(Corpus(folder / name, pipeline=pipeline), **SMALL | {"workers": 4})


def test_a_fault_on_another_thread_reaches_the_caller(folder, monkeypatch):
    scan = ChunkCache.scan_text

    def failing(*arguments):
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError
        return scan(*arguments)

    monkeypatch.setattr(ChunkCache, "scan_text", failing)
    with tiny_limits(), pytest.raises(MemoryError):
        Word2Vec(Corpus(folder / "plain.txt"), **SMALL | {"workers": 4})


def test_no_helper_outlasts_a_caller_that_has_failed(monkeypatch):
    monkeypatch.setattr(backlog, "_IDLE_SECONDS", 1e-7)  # so the time is often up just as a wait begins
    before = set(threading.enumerate())
    for _ in range(300):
        list(backlog.Backlog(3).add([backlog.Work(int, int)] * 3))  # and it is never drained
    for helper in set(threading.enumerate()) - before:
        helper.join(10)
        assert not helper.is_alive()


def test_reading_goes_on_where_no_thread_can_start(folder, monkeypatch):
    def counts(workers):
        model = Word2Vec(**SMALL | {"workers": workers}, stall_timeout=None)
        with tiny_limits():
            model.build_vocab(Corpus(folder / "plain.txt"))
        return counts_in(model)

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    expected = counts(1)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert counts(4) == expected
