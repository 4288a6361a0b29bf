"""Compiling the kernels that an architecture learns with, before there is a corpus to learn from."""

import gc
import pickle
from dataclasses import replace
from typing import cast

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.training.jobs import Job
from embeddings.training.tables import NGRAMS, zeros
from embeddings.training.windows.learners import WindowLearner
from embeddings.training.windows.recipe import WindowArchitecture, WindowRecipe

# Enough for workers to keep private rows, and for examples to share their noise, as on real corpora.
_SENTENCES, _LENGTH, _WORDS, _TAGS = 1 << 16, 8, 512, 256


def main(pickled: str) -> None:
    """The work of the process that `kernels/precompile.py` starts."""
    precompile(pickle.loads(bytes.fromhex(pickled)), sharers=1)
    gc.freeze()  # or exiting takes the core for another half second


def precompile(architecture: WindowArchitecture, sharers: int = 2, is_update: bool = False) -> None:
    """An empty job. Several `sharers` need the kernels of private rows too."""
    specs = tuple(replace(spec, rows=1) if spec.name == NGRAMS else spec for spec in architecture.tables)
    recipe = WindowRecipe(
        architecture=replace(architecture, tables=specs),
        counts=np.full(_WORDS, _SENTENCES * _LENGTH // _WORDS),
        tags=_TAGS if architecture.tables_by_tag else None,
        shrink_windows=True,
        negative=5,
        ns_exponent=1,
        sample=0,
        ngrams=(np.arange(_WORDS + 1), np.zeros(_WORDS, np.int32)) if architecture.buckets else None,
    )
    if is_update:
        recipe = recipe.sharing(
            update_rates={name: np.ones(rows) for name, (rows, _) in recipe.shapes.items()}
        )
    slots = max(1, architecture.concatenated_tags)
    corpus = EncodedCorpus(
        ids=np.zeros(_SENTENCES * _LENGTH, np.int32),
        sentence_starts=np.arange(_SENTENCES + 1) * _LENGTH,
        document_starts=np.arange(0, _SENTENCES + 1, _SENTENCES // _TAGS),
        keys=range(_WORDS),
        tag_keys=range(_TAGS),
        tag_ids=np.arange(_TAGS, dtype=np.int32).repeat(slots),
        tag_starts=np.arange(_TAGS + 1) * slots,
        pipeline=None,
    )
    tables = {name: zeros(*shape) for name, shape in recipe.shapes.items()}
    learner = recipe.workload(corpus, None, np.arange(_TAGS, dtype=np.int32)).learner(tables, sharers=sharers)
    cast(WindowLearner, learner).learn(Job(np.zeros(0, np.int64), 0.0, 0), 0, 0, 0, 0, 0)
