"""The quick way of scoring gives what the plain one does, for every shape of model and text."""

import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings import fasttext
from embeddings.fasttext import scorer, tables
from embeddings.io.vector_files.fasttext_bin import ONE_VS_ALL
from tests.damage import SEEDED
from tests.fasttext import reference, samples
from tests.fasttext.reference import loaded, planted

PIECES = [
    *" \t\r\v\f\0<>é語🙂\x08\x0e!",
    " w1 ",
    " w2 ",
    "wörd",
    "x" * 23,
    "x" * 76,
    "</s>",
    "__label__",
    "1",
]
SHAPES = [planted(ngrams=ngrams) for ngrams in [(0, 0, 1), (0, 0, 3), (1, 3, 2), (3, 6, 1), (5, 2, 2)]]


def random_texts(count, longest=30):
    chance = random.Random(count)
    return [
        " ".join(f"w{chance.randrange(60)}" for _ in range(chance.randrange(longest))) for _ in range(count)
    ]


def assert_as_reference(stored, texts, model=None):
    expected = [reference.probabilities(stored, text) for text in texts]
    np.testing.assert_allclose((model or loaded(stored)).probabilities(texts), expected, atol=5e-5, rtol=0)


@pytest.mark.parametrize("stored", SHAPES)
def test_any_text_gets_the_reference_rows_and_probabilities(stored):
    model = loaded(stored)

    @SEEDED
    @given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
    def check(text):
        np.testing.assert_array_equal(model.get_sentence_vector(text), reference.mean_row(stored, text))
        assert_as_reference(stored, [text], model)

    check()


@pytest.mark.parametrize("size", [1, 2, 3, 7, 16, 17, 31, 100, 127, 300])
@pytest.mark.parametrize("labels", [2, 21, 200])
def test_rows_of_any_length_are_summed(size, labels):
    assert_as_reference(planted(size, labels, ngrams=(2, 3, 2), scale=size**-0.5), random_texts(5, 90))


@pytest.mark.parametrize("bucket", [1, 2, 64, 100_003])
def test_any_number_of_buckets_divides_the_hashes(bucket):
    assert_as_reference(planted(ngrams=(2, 3, 3), bucket=bucket), random_texts(20))


def test_a_token_may_end_anywhere_in_a_stride():
    texts = [" " * blanks + "w1 " + "y" * length for blanks in (0, 61, 63) for length in range(135)]
    assert_as_reference(planted(ngrams=(0, 0, 2)), texts)


@pytest.mark.parametrize("ngrams", [(0, 0, 2), (3, 3, 1)])
def test_a_long_text_keeps_the_rounding_of_fasttexts_order(ngrams):
    stored, texts = planted(ngrams=ngrams, scale=3), ["w1 w2 w3 " * 16_000, "a " * 66_000, "b" * 132_000]
    assert_as_reference(stored, texts)
    model = loaded(stored)
    assert [model.predict(text)[1][0] for text in texts] == model.probabilities(texts).max(axis=1).tolist()


def test_a_logit_next_to_a_step_of_the_sigmoid_table_falls_on_fasttexts_side():
    """Each label's weights are scaled to put its logit on a step, where the last bit decides."""
    stored, text = planted(100, 50, ONE_VS_ALL, (0, 0, 2)), random_texts(1, 300)[0]
    logits = stored.outputs @ reference.mean_row(stored, text)
    stored.outputs[:] *= (np.ceil(abs(logits) * 32) / 32 / logits)[:, None]
    assert_as_reference(stored, [text])


def test_no_result_depends_on_what_is_remembered(monkeypatch):
    stored, texts = planted(ngrams=(2, 4, 2)), random_texts(200, 150)
    roomy = loaded(stored).probabilities(texts)
    monkeypatch.setattr(scorer, "_MEMO_WORDS", 4)
    np.testing.assert_array_equal(loaded(stored).probabilities(texts[::-1])[::-1], roomy)


def test_long_words_with_one_start_and_one_hash_are_told_apart():
    first, second = "sixteen-letters:" * 2, None
    seen, chance = {}, random.Random(0)
    while second is None:
        word = first + f"{chance.getrandbits(40):010x}"
        if seen.setdefault(reference.fnv(word.encode()), word) != word:
            first, second = seen[reference.fnv(word.encode())], word
    assert_as_reference(planted(words=[b"</s>", first.encode()]), [first, second])


@pytest.mark.parametrize("name", ["pairs.ftz", "pruned-hs.ftz"])
def test_a_matrix_too_large_to_decode_is_scored_from_its_codes(monkeypatch, name):
    expected = samples.model(name).probabilities(samples.LINES)
    monkeypatch.setattr(tables, "_MOST_GROWTH", 0)
    model = fasttext.load_model(samples.FOLDER / name)
    np.testing.assert_allclose(model.probabilities(samples.LINES), expected, atol=1e-5)
    assert model.predict("w1")[0] == samples.model(name).predict("w1")[0]
    assert model.f.predict("", 1, 0.0, "strict") == []


def test_compiling_ahead_leaves_no_kernel_for_later():
    program = f"""
from embeddings import fasttext
from embeddings.fasttext.precompile import compile_fasttext_kernels
from embeddings.kernels.compiler import _Kernel
compile_fasttext_kernels()
_Kernel.add_overload = None
for name in {list(samples.RECIPES)}:
    model = fasttext.load_model({str(samples.FOLDER)!r} + "/" + name)
    model.predict("w1 " * 99_999), model.probabilities(["w1"]), model.get_sentence_vector("w1"), model["w1"]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
