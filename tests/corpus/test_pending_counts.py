"""The layers of pending counts against one plain list.

No model shows its layers. tests/models/test_waiting_words.py has what a user sees of them.
"""

import numpy as np
from hypothesis import strategies as st

from embeddings.corpus.pending_counts import PendingCounts
from tests.corpus.samples import examples

KEYS = [*"abcdefghijklmnop", 0, 1, "1"]
UPDATES = st.lists(st.tuples(st.dictionaries(st.sampled_from(KEYS), st.integers(0, 4)), st.booleans()))


def after(pending, news, most):
    return pending.after(list(news), np.array(list(news.values()), np.int64), most)


@examples(25, 200, UPDATES, st.integers(1, 20))
def test_it_keeps_what_the_rule_says_whether_or_not_it_was_stored(updates, most):
    pending, line = PendingCounts(), []  # the last is dropped first
    for news, is_stored in updates:
        former, counts = pending, pending.counts_of(KEYS)
        pending = after(pending, news, most)
        pending = PendingCounts.from_tensors(pending.to_tensors()) if is_stored else pending
        seen = sorted(news.items(), key=lambda pair: (-pair[1], isinstance(pair[0], str), pair[0]))
        line = [pair for pair in seen if pair[1]] + [pair for pair in line if pair[0] not in news]
        line = line[: most - most // 4] if len(line) > most else line
        assert pending.counts_of(KEYS).tolist() == [dict(line).get(key, 0) for key in KEYS]
        assert pending.size == len(line) and (former.counts_of(KEYS) == counts).all()


def test_small_updates_copy_little_and_leave_few_layers():
    pending, copied = after(PendingCounts(), dict.fromkeys(range(50_000), 1), 10**6), 0
    for number in range(1000):
        before = pending.layers
        pending = after(pending, {number: 2, f"new{number}": 1}, 10**6)
        copied += sum(len(layer) for layer in pending.layers if not any(layer is old for old in before))
        assert len(pending.layers) <= 12
    assert pending.size == 51_000 and copied < 20 * 2000
