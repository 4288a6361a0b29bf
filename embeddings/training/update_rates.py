"""An update's rates, which respect what each row has already learned.

A row sums up all of its uses so far, and at the full rate a little new text would overwrite that. So its rate
is multiplied by a power of the share of its uses that are new. A row that the new text does not use stays as
it is.
"""

import numpy as np

from embeddings.training.recipe import Recipe, Uses
from embeddings.training.tables import WORDS

# Between AdaGrad's 1/2, at which hierarchical softmax loses what it knew, and a running mean's 1.
_POWER = 0.75
# A new word has to catch up within one update, and learns from rows that hardly move towards it.
_NEW_WORDS_RATE = 2.0


def for_update(
    recipe: Recipe, words: Uses, tags: Uses | None, pretrained: np.ndarray, is_rate_given: bool
) -> Recipe:
    """A table that is frozen whole holds only the rows that have learned something, or are `pretrained`."""
    rates, frozen = {}, dict(recipe.frozen)
    for spec in recipe.architecture.tables:
        earlier, new = recipe.uses_of_rows(spec, words, tags)
        is_old = earlier > 0
        rates[spec.name] = np.divide(new, earlier + new, np.ones(len(new)), where=is_old) ** _POWER
        if spec.name == WORDS and recipe.architecture.trains_words:
            rates[WORDS][~is_old] = _NEW_WORDS_RATE
            is_old[pretrained] = True
        if frozen.get(spec.name) is True and not is_old.all():
            frozen[spec.name] = is_old.view(np.uint8)
    recipe.even_out(rates)
    return recipe.sharing(frozen=frozen, update_rates={} if is_rate_given else rates)
