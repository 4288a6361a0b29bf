"""Small workloads for the kernels, made without a model."""

from dataclasses import replace

import numpy as np

from embeddings.corpus.encoded import EncodedCorpus
from embeddings.kernels.learn.rows import PLACE
from embeddings.kernels.learn.sampling import END
from embeddings.training import tables
from embeddings.training.jobs import Job
from embeddings.training.windows.learners import StrandLearner, plain_learner
from embeddings.training.windows.positional import POSITION_TABLE, WEIGHTED, PositionalLearner
from embeddings.training.windows.recipe import CONCATENATION, EACH, WindowArchitecture, WindowRecipe
from embeddings.training.windows.tree import build_tree

WORD_COUNT = 150


def make_corpus(lengths, tags_each=1, words=WORD_COUNT):
    random, weights = np.random.default_rng(0), 1 / np.arange(1, words + 1)
    return EncodedCorpus(
        ids=random.choice(words, sum(lengths), p=weights / weights.sum()).astype(np.int32),
        sentence_starts=np.cumsum([0, *lengths]),
        document_starts=np.arange(len(lengths) + 1),
        keys=range(words),
        tag_keys=range(len(lengths) * tags_each),
        tag_ids=np.arange(len(lengths) * tags_each, dtype=np.int32),
        tag_starts=np.arange(len(lengths) + 1) * tags_each,
        pipeline=None,
    )


def make_workload(corpus, tagged=False, subwords=False, is_update=False, **settings):
    random, words = np.random.default_rng(1), len(corpus.keys)
    counts = 100_000 // np.arange(1, words + 1)
    defaults = {"size": 20, "combination": EACH, "window": 3, "shrink_windows": True, "negative": 5}
    settings = defaults | {"ns_exponent": 0.75, "sample": 0.01} | settings
    specs = [tables.OWN_ROW_TABLE if subwords else tables.WORD_TABLE]
    specs += [tables.OUTPUT_TABLE] * bool(settings["negative"]) + [tables.DOCUMENT_TABLE] * tagged
    specs += [tables.PADDING_TABLE] * (settings["combination"] == CONCATENATION)
    if settings.pop("hs", False):
        settings["tree"] = build_tree(counts)
        specs.append(tables.NODE_TABLE)
    specs += [replace(POSITION_TABLE, rows=2 * (settings["window"] or 0))] * (
        settings["combination"] == WEIGHTED
    )
    settings["learner"] = PositionalLearner if settings["combination"] == WEIGHTED else plain_learner
    if subwords:
        starts = np.cumsum([0, *random.integers(0, 9, words)])
        settings |= {"ngrams": (starts, random.integers(0, 200, starts[-1], np.int32))}
        specs.append(replace(tables.NGRAM_TABLE, rows=200))
    if settings["combination"] == CONCATENATION:
        width = (settings["concatenated_tags"] + 2 * settings["window"]) * settings["size"]
        specs = [replace(spec, width=width) if spec.is_output else spec for spec in specs]
    shape = {
        name: settings.pop(name) for name in list(settings) if name in WindowArchitecture.__dataclass_fields__
    }
    tags = len(corpus.tag_keys) if tagged else None
    recipe = WindowRecipe(
        architecture=WindowArchitecture(tuple(specs), **shape), counts=counts, tags=tags, **settings
    )
    if is_update:
        rates = {
            name: random.choice([0, 0.125, 0.5, 1, 2], rows) for name, (rows, _) in recipe.shapes.items()
        }
        recipe = recipe.sharing(update_rates=rates)
    tag_rows = np.arange(len(corpus.tag_keys), dtype=np.int32)[::-1].copy()
    return recipe.workload(corpus, None, tag_rows)


def make_tables(recipe):
    """Each lies between rows of NaN, which would spread from any read or vanish under any write."""
    random, made = np.random.default_rng(2), {}
    for name, (rows, size) in recipe.shapes.items():
        made[name] = np.full((rows + 32, size), np.nan, np.float32)[16:-16]
        made[name][:] = random.normal(0, 0.5 * size**-0.25, (rows, size))
    return made


def whole_corpus_job(workload, rate=0.0, seed=7):
    """Call it before making a learner, which sizes its batch by the plan."""
    workload.plan.pieces_per_job = pieces = len(workload.plan.pieces) - 1
    return Job(np.arange(pieces), rate, seed)


def choices_made(learner):
    """The spans, words and reaches of a learner's first job, and a function for a centre's negatives.

    For strands, the last is all the noise, and how much of it was drawn for the words themselves.
    """
    batch, outputs, objective = learner._batch, learner._sampler.outputs, learner._objective

    spans = batch.spans[batch.spans.any(axis=1)].tolist()
    noise = ((batch.noise_rows & PLACE) - outputs.address) // outputs.stride

    def negatives(centre):
        return noise[centre * objective.draws + objective.noise_offsets[1 : 1 + objective.negative]]

    if isinstance(learner, StrandLearner):
        return spans, batch.words, batch.reaches, noise, spans[-1][END] * objective.draws
    return spans, batch.words, batch.reaches, negatives
