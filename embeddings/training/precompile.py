"""Compiling the kernels that an architecture learns with, before there is a corpus to learn from."""

import gc
import pickle
from dataclasses import replace

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.training.cpu.learner import Learner
from embeddings.training.jobs import Job
from embeddings.training.recipe import Architecture, Recipe, Workload
from embeddings.training.tables import DOCUMENTS, zeros

_SENTENCES, _LENGTH = 1 << 16, 8  # enough for workers to keep private rows, which have kernels of their own


def main(pickled: str) -> None:
    """The work of the process that `kernels/ahead.py` starts."""
    rehearse(pickle.loads(bytes.fromhex(pickled)), sharers=1)
    gc.freeze()  # or exiting takes the core for another half second


def rehearse(architecture: Architecture, sharers: int = 2, is_update: bool = False) -> None:
    """An empty job, on a vocabulary of one word. Several `sharers` need the kernels of private rows too."""
    architecture = replace(architecture, buckets=min(1, architecture.buckets))
    has_tags = any(spec.name == DOCUMENTS for spec in architecture.tables)
    ngrams = (np.arange(2), np.zeros(1, np.int32)) if architecture.buckets else None
    recipe = Recipe(
        architecture, True, 1, 1, 0, np.ones(1, np.int64), ngrams=ngrams, tags=1 if has_tags else None
    )
    if is_update:
        recipe = recipe.sharing(
            update_rates={name: np.ones(rows) for name, (rows, _) in recipe.shapes.items()}
        )
    slots = max(1, architecture.concatenated_tags)
    corpus = EncodedCorpus(
        ids=np.zeros(_SENTENCES * _LENGTH, np.int32),
        sentence_starts=np.arange(_SENTENCES + 1) * _LENGTH,
        document_starts=np.array([0, _SENTENCES]),
        keys=[0],
        tag_keys=[0],
        tag_ids=np.zeros(slots, np.int32),
        tag_starts=np.array([0, slots]),
        pipeline=None,
    )
    workload = Workload(recipe, corpus, recipe.word_entries(np.arange(1)), np.zeros(1, np.int32))
    tables = {name: zeros(*shape) for name, shape in recipe.shapes.items()}
    Learner(workload, tables, sharers=sharers).learn(Job(np.zeros(0, np.int64), 0.0, 0), 0, 0, 0, 0, 0)
