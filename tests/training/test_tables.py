import numpy as np
import pytest

from embeddings.training.tables import compact_zeros, is_padded, relay, with_padding


@pytest.mark.parametrize("size", [1, 100, 112])
@pytest.mark.parametrize("is_watched", [False, True])
def test_a_large_table_is_padded_in_place_unless_a_view_of_it_is_kept(size, is_watched):
    values = np.random.default_rng(0).random((6_000_000 // (size + 15), size), np.float32)
    tables = {"words": compact_zeros(*values.shape)}
    tables["words"][:] = values
    for padded in (True, False, True, True, False):
        view, address = tables["words"][-5:] if is_watched else values[-5:], tables["words"].ctypes.data
        relay(tables, "words", padded)
        assert (tables["words"].ctypes.data != address) == is_watched
        assert np.array_equal(tables["words"], values) and np.array_equal(view, values[-5:])
        if padded:
            assert is_padded(tables["words"]) and not with_padding(tables["words"])[:, size:].any()
        else:
            assert tables["words"].flags.c_contiguous
