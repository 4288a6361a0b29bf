"""An update's rates, which respect what each row has already learned.

A row sums up all of its uses so far, and at the full rate a little new text would overwrite that. So its rate
is multiplied by a power of the share of its uses that are new. A row that the new text does not use stays as
it is.
"""

from typing import NamedTuple

import numpy as np

from embeddings.training.recipe import Recipe
from embeddings.training.tables import NGRAMS, NODES, OUTPUTS, WORDS, TableSpec

# Between AdaGrad's 1/2, at which hierarchical softmax loses what it knew, and a running mean's 1.
_POWER = 0.75
# A new word has to catch up within one update, and learns from rows that hardly move towards it.
_NEW_WORDS_RATE = 2.0


class Uses(NamedTuple):
    """By row: in the text that was learned before, and in the update's."""

    earlier: np.ndarray
    new: np.ndarray


def for_update(
    recipe: Recipe, words: Uses, tags: Uses | None, pretrained: np.ndarray, is_rate_given: bool
) -> Recipe:
    """A table that is frozen whole holds only the rows that have learned something, or are `pretrained`."""
    rates, frozen = {}, dict(recipe.frozen)
    for spec in recipe.architecture.tables:
        earlier, new = _uses_of_rows(recipe, spec, words, tags)
        is_old = earlier > 0
        rates[spec.name] = np.divide(new, earlier + new, np.ones(len(new)), where=is_old) ** _POWER
        if spec.name == WORDS and recipe.architecture.window != 0:
            rates[WORDS][~is_old] = _NEW_WORDS_RATE
            is_old[pretrained] = True
        if frozen.get(spec.name) is True and not is_old.all():
            frozen[spec.name] = is_old.view(np.uint8)
    if recipe.ngrams is not None:
        rates[WORDS] = _making_up_for_ngrams(rates[WORDS], rates[NGRAMS], *recipe.ngrams)
    return recipe.sharing(frozen=frozen, update_rates={} if is_rate_given else rates)


def _uses_of_rows(recipe: Recipe, spec: TableSpec, words: Uses, tags: Uses | None) -> Uses:
    count = recipe.shapes[spec.name][0]
    if spec.name in (NGRAMS, NODES):
        lists = recipe.ngrams if spec.name == NGRAMS else recipe.tree
        assert lists is not None
        starts, rows = lists[:2]
        return Uses(*(np.bincount(rows, np.repeat(each, np.diff(starts)), count) for each in words))
    if spec.name == OUTPUTS:  # each example also draws noise, among the words that there are
        noise = recipe.negative * recipe.relative_noise() * recipe.top_noise_share
        earlier, new = (each * (recipe.keep_chances / 2**32) for each in words)
        return Uses(earlier + noise * earlier.sum() * (earlier > 0), new + noise * new.sum())
    if spec.rows == "words":
        return words
    if spec.rows == "tags" and tags:
        return tags
    return Uses(*(np.full(count, each.sum()) for each in words))  # every example uses these


def _making_up_for_ngrams(
    words: np.ndarray, ngrams: np.ndarray, starts: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Rates for words' own rows. A vector is the mean of its rows, and a new word's n-grams may be old."""
    of_ngrams = np.diff(np.append(0, np.cumsum(ngrams[rows]))[starts])
    return np.maximum(words, (1 + np.diff(starts)) * words - of_ngrams)
