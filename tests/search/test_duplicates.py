"""Groups of near-identical texts."""

import random

import pytest

from embeddings import TextIndex
from tests.search.samples import Hashing

WORDS = [f"w{number}" for number in range(2000)]


def groups_of(documents, *threshold):
    return TextIndex([" ".join(words) for words in documents], encoder=Hashing()).duplicates(*threshold)


def changed(words, places):
    return [f"other{place}" if place in places else word for place, word in enumerate(words)]


def test_copies_with_a_tenth_of_their_words_changed_are_found_and_nothing_else():
    chance = random.Random(0)
    texts = [
        chance.choices(WORDS, [1 / rank for rank in range(1, 2001)], k=chance.randint(10, 300))
        for _ in range(400)
    ]
    copies = [changed(words, chance.sample(range(len(words)), len(words) // 10)) for words in texts[:100]]
    assert groups_of(texts + copies) == [[number, 400 + number] for number in range(100)]


def test_short_texts_have_to_be_the_same_but_for_case_and_marks():
    texts = [
        "Why was my card declined?",
        "Why was my transfer declined?",
        "why was my card  declined",
        "Hi",
        "hi!",
        "HI",
    ]
    assert groups_of(map(str.split, texts)) == [[3, 4, 5], [0, 2]]


def test_the_same_words_in_another_order_are_no_copy_but_a_moved_half_is():
    words = WORDS[:100]
    assert groups_of([words, words[::-1], words[50:] + words[:50], words[:70]]) == [[0, 2]]


@pytest.mark.parametrize(("threshold", "groups"), [(1, [[0, 1]]), (0.9, [[0, 1, 2]]), (0.7, [[0, 1, 2, 3]])])
def test_the_threshold_is_the_share_of_words_kept(threshold, groups):
    words = WORDS[:100]
    assert groups_of([words, words, changed(words, range(5)), changed(words, range(25))], threshold) == groups


def test_a_chain_of_small_changes_does_not_join_its_ends():
    chain = [changed(WORDS[:100], range(step)) for step in range(0, 100, 15)]
    assert groups_of(chain) == [[0, 1], [2, 3], [4, 5]]
