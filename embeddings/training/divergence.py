"""Telling that the weights have exploded."""

import numpy as np

from embeddings.errors import DivergenceError
from embeddings.training.jobs import Job, Tally
from embeddings.training.recipe import Recipe
from embeddings.training.tables import Tables, blocks

# Healthy scores have a root mean square under 10, and the sigmoid is flat from there.
_SCORE_LIMIT = 300.0
_WEIGHT_LIMIT = 1e6


def check_job(tally: Tally, job: Job, recipe: Recipe) -> Tally:
    if not tally.squared_scores <= _SCORE_LIMIT**2 * recipe.typical_targets * tally.examples:  # or is NaN
        raise DivergenceError(
            f"Training diverged at a learning rate of {job.rate:g}: the scores are exploding or not finite. "
            f"Train a new model with a lower alpha, such as {min(0.025, job.rate / 4):.2g}."
        )
    return tally


def check_tables(tables: Tables) -> None:
    for name, table in tables.items():
        for block in blocks(table):
            if not -_WEIGHT_LIMIT < table[block].min() <= table[block].max() < _WEIGHT_LIMIT:
                row = block.start + np.argmin((np.abs(table[block]) < _WEIGHT_LIMIT).all(axis=1))
                raise DivergenceError(
                    f"Row {row} of the table of {name} is not finite, or beyond {_WEIGHT_LIMIT:g}. If "
                    "training did this, train a new model with a lower alpha; otherwise mend the row."
                )
