"""A model is whole after any of its operations, in any order, with an exception at any moment of each."""

import copy
import functools
import itertools
import pickle
import random

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from benchmarks.hangs import moments
from benchmarks.hangs.faults import Planted
from benchmarks.hangs.subjects import bits, tables
from benchmarks.hangs.wholeness import require_saving, require_whole
from embeddings import load
from tests.contract.kinds import DOCUMENTS, MODELS, with_news
from tests.sweeps import sweep

SEEDS = st.integers(0, 2**32)
NEWS = st.integers(0, 3)
QUICK = settings(
    max_examples=4,
    stateful_step_count=16,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],  # the notes say where the exception fell, and shrinking would take minutes
    suppress_health_check=list(HealthCheck),
)


def vocabulary(model):
    owners = (model.wv, getattr(model, "dv", model.wv))
    return [(list(vectors.index_to_key), vectors.expandos["count"].tolist()) for vectors in owners]


class Life(RuleBasedStateMachine):
    def __init__(self, kind, paths):
        super().__init__()
        self.kind, self.paths = kind, paths
        self.adopt(kind.make())

    def adopt(self, model):
        self.model, self.taken = model, (model.wv, getattr(model, "dv", None))

    def attempt(self, seed, operation):
        """Do it to a copy, and then to the model: two times in three with an exception somewhere.

        Returns a list of the result, which is empty if the exception ended the call.
        """
        chance, twin, results = random.Random(seed), copy.deepcopy(self.model), []
        before, visits = vocabulary(self.model), moments.visits_of(functools.partial(operation, twin))

        def call():
            results.append(operation(self.model))

        if kind := chance.choice((None, Planted, KeyboardInterrupt)):
            note(f"{kind.__name__} at {(moment := moments.some_moment(visits, chance))}")
            moments.raising_at(moment, kind, call)
        else:
            call()
        if results:
            assert vocabulary(self.model) == vocabulary(twin) and bits(self.model) == bits(twin)
        else:
            assert vocabulary(self.model) in (before, vocabulary(twin))
            self.is_whole()
            self.trains_on()
        return results

    def trains_on(self):
        before, records = bits(self.model), len(self.model.history)
        self.model.train(DOCUMENTS, epochs=1)
        assert bits(self.model) != before and len(self.model.history) == records + 1

    @invariant()
    def is_whole(self):
        assert self.model.wv is self.taken[0] and getattr(self.model, "dv", None) is self.taken[1]
        require_whole(self.model)
        require_saving(self.model, next(self.paths))

    @rule(seed=SEEDS, news=NEWS, update=st.booleans())
    def build_vocab(self, seed, news, update):
        self.attempt(seed, lambda model: model.build_vocab(with_news(news), update=update))

    @rule(seed=SEEDS, news=NEWS, waiting=st.sampled_from([None, 2]))
    def update(self, seed, news, waiting):
        keywords = {"min_count": 2 if waiting else 1, "max_waiting_words": waiting}
        old = list(self.model.wv.index_to_key)
        self.attempt(seed, lambda model: model.update(with_news(news), **keywords))
        assert self.model.wv.index_to_key[: len(old)] == old
        self.model.min_count = 1  # as the other rules expect

    @rule(seed=SEEDS, news=NEWS)
    def reset_from(self, seed, news):
        other = self.kind.make(with_news(news))
        if self.attempt(seed, lambda model: model.reset_from(other)):
            assert vocabulary(self.model) == vocabulary(other) and not self.model.history

    @rule(seed=SEEDS, news=NEWS, replicas=st.sampled_from([None, 2]))
    def train(self, seed, news, replicas):
        documents = with_news(news) if f"new{news}-0" in self.model.wv.key_to_index else DOCUMENTS
        self.attempt(
            seed, lambda model: model.train(documents, reproducible=bool(replicas), replicas=replicas)
        )

    @rule(seed=SEEDS, words=st.sampled_from([None, ["apple"], ["saw", "the"]]))
    def freeze(self, seed, words):
        def rows():
            found = tables(self.model)
            return found.get("wv.vectors_vocab", found["wv.vectors"])[
                list(map(self.model.wv.get_index, words or ()))
            ]

        before = rows()
        if self.attempt(seed, lambda model: model.train(DOCUMENTS, freeze=words)):
            self.trains_on()
            np.testing.assert_array_equal(rows(), before)

    @rule(seed=SEEDS, mmap=st.sampled_from([None, "r"]))
    def save_and_load(self, seed, mmap):
        path = next(self.paths)
        self.model.save(path)
        saved = bits(self.model)
        self.attempt(seed, lambda model: model.save(path))
        self.adopt(load(path, mmap=mmap))
        assert bits(self.model) == saved

    @rule(seed=SEEDS)
    def pickled(self, seed):
        before = bits(self.model)
        for copied in self.attempt(seed, lambda model: pickle.loads(pickle.dumps(model))):
            assert bits(copied) == before
            self.adopt(copied)

    @rule(seed=SEEDS)
    def query(self, seed):
        self.only_reads(seed, lambda model: model.wv.most_similar("apple"))

    @precondition(lambda self: hasattr(self.model, "infer_vectors") and self.model.history)
    @rule(seed=SEEDS)
    def infer(self, seed):
        self.only_reads(seed, lambda model: model.infer_vectors(DOCUMENTS[:3]))

    def only_reads(self, seed, question):
        """The answer is a fresh copy's, which has nothing left over from earlier states."""
        before, expected = bits(self.model), question(copy.deepcopy(self.model))
        for answer in self.attempt(seed, question):
            np.testing.assert_equal(answer, expected)
            assert bits(self.model) == before


@pytest.mark.filterwarnings("ignore:.*afresh")
@pytest.mark.parametrize("name", sweep(MODELS, 3, 4, 7, 8))
def test_a_model_stays_whole(name, tmp_path):
    paths = (tmp_path / f"{number}.emb" for number in itertools.count())
    run_state_machine_as_test(lambda: Life(MODELS[name], paths), settings=QUICK)


CHANGES = {
    "grow": lambda model: model.build_vocab(with_news(1), update=True),
    "update": lambda model: model.update(with_news(1), epochs=1),
    "train": lambda model: model.train(DOCUMENTS, epochs=1),
}


# Between them, the models have every table. An update adds its own steps to the other two changes.
@pytest.mark.parametrize(
    ("name", "change"),
    sweep(
        [
            *itertools.product(["fasttext", "dm-concat"], ["grow", "train"]),
            ("fasttext", "update"),
            ("encoder", "update"),
        ],
        2,
    ),
)
def test_there_is_no_place_at_which_an_exception_breaks_a_model(name, change):
    """Chance seldom hits a gap of one line, so here the exception comes at the last visit to every place."""
    original, change = MODELS[name].make(), CHANGES[change]
    twin = copy.deepcopy(original)
    visits = moments.visits_of(functools.partial(change, twin))
    assert len(visits) > 100
    for moment in map(moments.Moment._make, visits.items()):
        model = copy.deepcopy(original)
        try:
            moments.raising_at(moment, Planted, functools.partial(change, model))
            require_whole(model)
            assert vocabulary(model) in (vocabulary(original), vocabulary(twin))
            model.train(DOCUMENTS[:2], epochs=1)
        except Exception as error:
            error.add_note(f"The exception came at {moment}.")
            raise
