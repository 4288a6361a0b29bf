"""The kernel that makes a table's random rows again, against NumPy's generator."""

import numpy as np

from embeddings.kernels.start.uniform import fill_starting_rows
from embeddings.vectors.subword_storage import generator_of


def test_any_rows_come_in_any_order_up_to_the_last_of_the_largest_table():
    rows, size = np.array([3, 0, 0, 998, 500, 501, 502, 1, 2**31 - 2]), 300
    generators = [np.random.Generator(np.random.PCG64(5).advance(row * size // 2)) for row in rows.tolist()]
    expected = np.array([generator.random(size, np.float32) for generator in generators])
    fill_starting_rows(np.array(generator_of(5), np.uint64), rows, made := np.empty_like(expected))
    np.testing.assert_array_equal(made, (expected - 0.5) * (2 / size))
