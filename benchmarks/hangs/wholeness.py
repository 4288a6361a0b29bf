"""A model is whole at every moment: after any exception, to a signal handler and to another thread."""

import concurrent.futures
import contextlib
import copy
import functools
import os
import signal
import sys
import threading

import numpy as np

import embeddings
from benchmarks.hangs import faults, moments
from benchmarks.hangs.subjects import bits, tables
from benchmarks.hangs.supervisor import CLEAN_ERROR, FINISHED, Result, WrongCount
from embeddings.errors import StateError

_MOMENTS = 6  # in a run


def require_whole(model):
    """The keys, their counts and all tables agree in shape, and the first and the last key can be queried."""
    words, size = len(model.wv), model.vector_size
    rows = {"wv.vectors": words}
    if hasattr(model, "dv"):
        rows["dv.vectors"] = len(model.dv)
    if hasattr(model.wv, "bucket"):
        rows |= {"wv.vectors_vocab": words, "wv.vectors_ngrams": model.wv.bucket}
    if hasattr(model, "input_rows"):
        rows |= {"input_rows": words, "position_weights": 2 * model.window}
    due = {name: (count, size) for name, count in rows.items()}
    if hasattr(model, "word_rows"):
        for part, count in (("word", words), ("ngram", model.ngram_buckets)):
            due |= {f"{part}_rows": (count, size), f"{part}_steps": (count, 2)}
    else:
        outputs = ("syn1neg", model.negative), ("syn1", model.hs)
        due |= {name: (words, model.layer1_size) for name, is_used in outputs if is_used}
    found = {name: table.shape for name, table in tables(model).items()}
    if found != due:
        raise WrongCount(f"The tables are {found}, where {due} are due.")
    for vectors in (model.wv, getattr(model, "dv", model.wv)):
        keys = vectors.index_to_key
        if vectors.key_to_index != {key: row for row, key in enumerate(keys)}:
            raise WrongCount("The keys and their index disagree.")
        if len(vectors.expandos["count"]) != len(keys):
            raise WrongCount(f"{len(keys)} keys have {len(vectors.expandos['count'])} counts.")
    require_answers(model)


def require_answers(model):
    """For the first and the last word and tag. Plain DBOW's words are random, and must be refused."""
    if not hasattr(model, "dv"):
        return _require_neighbours(model.wv)
    _require_neighbours(model.dv)
    if model.dm or model.dbow_words:
        return _require_neighbours(model.wv)
    with contextlib.suppress(StateError):
        model.wv.most_similar(model.wv.index_to_key[-1])
        raise WrongCount("Word vectors that were never trained gave neighbours.")


def _require_neighbours(vectors):
    for key in (vectors.index_to_key[0], vectors.index_to_key[-1]):
        [(other, cosine)] = vectors.most_similar(key, topn=1)
        if vectors[key].shape != (vectors.vector_size,) or other not in vectors or not np.isfinite(cosine):
            raise WrongCount(
                f"{key!r} has the vector {vectors[key]}, and is nearest to {other!r} at {cosine}."
            )


def require_saving(model, path):
    """A model at rest saves, and loads as it is."""
    model.save(path)
    loaded = embeddings.load(path)
    require_whole(loaded)
    if (loaded.wv.index_to_key, bits(loaded)) != (model.wv.index_to_key, bits(model)):
        raise WrongCount("The loaded model differs from the saved one.")


def exception_anywhere(subject, random, folder):
    """As from a time limit's handler, or a second Ctrl-C, while the model grows, trains, updates or saves."""
    model, path = subject.run(), folder / "model.emb"
    for number in range(_MOMENTS):
        require_saving(model, path)
        grow, train, update = _further(subject, number)
        change = random.choice((grow, train, update, lambda each: each.save(path)))
        if change is train:
            grow(model)
        twin = copy.deepcopy(model)
        moment = moments.some_moment(moments.visits_of(functools.partial(change, twin)), random)
        print(moment, flush=True)  # shown if the run fails
        vectors, keys = model.wv, list(model.wv.index_to_key)
        kind = random.choice((faults.Planted, KeyboardInterrupt))
        moments.raising_at(moment, kind, functools.partial(change, model))
        if model.wv is not vectors or vectors.index_to_key not in (keys, twin.wv.index_to_key):
            raise WrongCount("The model has another wv, or neither its old words nor its new ones.")
        require_whole(model)
        require_whole(embeddings.load(path))
        grow(model)
    before, records = bits(model), len(model.history)
    train(model)
    if bits(model) == before or len(model.history) != records + 2:
        raise WrongCount("The model does not train on.")
    return Result(CLEAN_ERROR)


def interrupted_fit(subject, random, folder):
    """An exception at any moment of a second fit leaves a classifier with its old labels or its new ones."""
    classifier = subject.run()
    texts, labels = subject.texts[:50], ["odd", "even"] * 25
    twin = copy.deepcopy(classifier)
    visits = moments.visits_of(functools.partial(twin.fit, texts, labels))
    either = [each.predict_proba(texts) for each in (classifier, twin)]
    for _ in range(_MOMENTS):
        print(moment := moments.some_moment(visits, random), flush=True)  # shown if the run fails
        kind = random.choice((faults.Planted, KeyboardInterrupt))
        moments.raising_at(moment, kind, functools.partial(classifier.fit, texts, labels))
        if not any(np.array_equal(classifier.predict_proba(texts), each) for each in either):
            raise WrongCount("The classifier is neither the old one nor the new.")
    return Result(CLEAN_ERROR)


def signal_handler(subject, random, folder):
    """A handler queries and saves at some moments of the caller's own code, and while the workers work."""

    def watched(model, work, visits, look):
        def handle(*_):
            require_whole(model)
            look()

        signal.signal(signal.SIGUSR2, handle)
        chosen = {moments.some_moment(visits, random) for _ in range(3 * _MOMENTS)}
        with faults.in_workers(faults.JobHook(0, lambda: os.kill(os.getpid(), signal.SIGUSR2))):
            moments.acting_at(chosen, lambda: signal.raise_signal(signal.SIGUSR2), work)

    return _with_onlooker(subject, folder, watched)


def other_thread(subject, random, folder):
    """A thread queries and saves without a pause."""

    def watched(model, work, visits, look):
        def keep_looking():
            while not done.is_set():
                look()

        done = threading.Event()
        sys.setswitchinterval(1e-5)
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            looking = pool.submit(keep_looking)
            try:
                work()
            finally:
                done.set()
            looking.result()

    return _with_onlooker(subject, folder, watched)


def _with_onlooker(subject, folder, watched):
    """Each save gives a file that loads, or is refused. The model learns as if no one had looked."""
    model, path = subject.run(), folder / "model.emb"
    twin = copy.deepcopy(model)
    steps = (*_further(subject, 0)[:2], _further(subject, 1)[2])
    model.save(path)

    def work(model):
        for step in steps:
            step(model)

    def look():
        require_answers(model)
        with contextlib.suppress(StateError):
            model.save(path)
        require_whole(embeddings.load(path))

    watched(model, functools.partial(work, model), moments.visits_of(functools.partial(work, twin)), look)
    require_saving(model, path)
    if subject.is_exact and bits(model) != bits(twin):
        raise WrongCount("Being queried and saved changed what the model learned.")
    return Result(FINISHED)


def _further(subject, number):
    """Give the subject a document with a new word. Returns what adds it, what trains, and what does both."""
    subject.texts.append([*subject.texts[0][:2], f"later{number}", *subject.texts[1][:2]])
    documents = list(subject.documents)
    return (
        lambda model: model.build_vocab(documents, update=True),
        lambda model: model.train(documents, epochs=2),
        lambda model: model.update(documents, epochs=2),
    )
