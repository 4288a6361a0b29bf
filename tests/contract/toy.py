"""A kind of model that the package does not know: documents predict their label, trained by AdaGrad.

It has no windows and no noise words, and is all that docs/architecture.md asks of a new kind.
"""

import functools

import numpy as np
import pytest

from embeddings.models.base import Model, OwnTable, StateAttribute
from embeddings.models.kinds import KINDS, Kind
from embeddings.models.setting_types import real
from embeddings.models.settings import MODEL, SETTINGS, Setting
from embeddings.models.state import ModelState
from embeddings.training.jobs import Counters
from embeddings.training.recipe import Architecture
from embeddings.training.tables import DOCUMENTS, WORD_TABLE, WORDS, TableSpec

TOY = Kind("Toy", __name__, "a toy", {"toy": {}}, ("softness",), defaults={"alpha": 0.5}, has_tags=True)


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(SETTINGS, "softness", Setting(1.0, real("T", 0.1), MODEL, "of the softmax"))
    monkeypatch.setitem(KINDS, TOY.name, TOY)


def _ones(rows):
    rows.fill(1)


LABEL_TABLE = TableSpec(DOCUMENTS, "tags", "dv", "vectors", "labels", is_output=True)
WORD_SQUARES = TableSpec("word squares", "words", None, "word_squares", "word_squares", width=1, fill=_ones)
LABEL_SQUARES = TableSpec(
    "label squares", "tags", None, "label_squares", "label_squares", width=1, fill=_ones
)


class ToyLearner:
    def __init__(self, workload, tables, touched, sharers, softness=1.0):
        self.workload, self.tables, self.touched, self.softness = workload, tables, touched, softness

    def compile(self):
        pass

    def __call__(self, job):
        pieces = self.workload.plan.pieces
        documents = [each for piece in job.pieces for each in range(pieces[piece, 2], pieces[piece + 1, 2])]
        return sum((self.learn(document, job.rate) for document in documents), Counters())

    def learn(self, document, rate):
        workload, corpus = self.workload, self.workload.corpus
        start, stop = corpus.sentence_starts[corpus.document_starts[document : document + 2]]
        rows = (
            corpus.ids[start:stop]
            if workload.word_rows is None
            else workload.word_rows[corpus.ids[start:stop]]
        )
        rows = np.unique(rows[rows >= 0])
        label = workload.tag_rows[corpus.tag_ids[corpus.tag_starts[document]]]
        hidden, labels = self.tables[WORDS][rows].mean(axis=0), self.tables[DOCUMENTS]
        chances = np.exp(labels @ hidden / self.softness)
        chances /= chances.sum()
        errors = (np.arange(len(labels)) == label) - chances
        self.step(WORDS, WORD_SQUARES.name, rows, np.tile(errors @ labels, (len(rows), 1)), rate)
        self.step(DOCUMENTS, LABEL_SQUARES.name, np.arange(len(labels)), np.outer(errors, hidden), rate)
        loss = -float(np.log(chances[label]))
        return Counters(words=int(stop - start), trained_words=len(rows), documents=1, examples=1, loss=loss)

    def step(self, table, squares, rows, gradients, rate):
        self.tables[squares][rows] += (gradients**2).mean(axis=1, keepdims=True)
        self.tables[table][rows] += rate * gradients / np.sqrt(self.tables[squares][rows])
        for name in self.touched.keys() & {table, squares}:
            self.touched[name][rows] = 1


class ToyState(ModelState):
    kind = TOY
    TABLES = (WORD_SQUARES, LABEL_SQUARES)

    def architecture(self, settings):
        learner = functools.partial(ToyLearner, softness=settings.softness)
        return Architecture((WORD_TABLE, LABEL_TABLE, *self.TABLES), settings.vector_size, learner)


class Toy(Model):
    _STATE = ToyState

    dv = StateAttribute()
    word_squares = OwnTable()
    label_squares = OwnTable()

    def predict(self, documents):
        scores = self.embed([each.words for each in documents], "mean") @ self.dv.vectors.T
        return [self.dv.index_to_key[row] for row in scores.argmax(axis=1)]
