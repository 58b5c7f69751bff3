"""`permute_inplace` against NumPy."""

import itertools

import numpy as np
import pytest

import restride as rs
from arrays import DTYPES, assert_same, random_array


def check(a, axes):
    expected = a.transpose(axes).copy()
    found = rs.permute_inplace(a, axes)
    assert found.flags.c_contiguous and found.flags.writeable
    assert found.size == 0 or found.ctypes.data == a.ctypes.data
    assert_same(found, expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_permutation_of_four_axes_in_either_order(dtype):
    for axes, shape in itertools.product(itertools.permutations(range(4)), [(5, 5, 5, 5), (7, 1, 33, 19)]):
        check(random_array(shape, dtype), axes)
        check(random_array(shape, dtype).T, axes)


@pytest.mark.parametrize(
    ("shape", "axes", "dtype"),
    [
        ((), (), "f4"),
        ((3, 0), None, "f4"),
        ((2051, 2051), None, "f4"),
        ((2048, 1024), (-1, 0), "f8"),
        ((3001, 2003), (1, 0), "u2"),
        ((1_000_003, 3), (1, 0), "f4"),
        ((130, 130, 130), (2, 1, 0), "f4"),
        ((59, 47, 43, 61), (3, 2, 1, 0), "u1"),
        ((3, 2, 1_000_001), (1, 0, 2), "u1"),
        ((2,) * 22, (*range(1, 22, 2), *range(0, 22, 2)), "u2"),
    ],
)
def test_small_and_large_arrays(shape, axes, dtype):
    check(random_array(shape, dtype), axes)


def test_padded_records_move_whole():
    records = np.arange(12).astype(np.dtype("i4,i1", align=True)).reshape(3, 4)
    assert rs.permute_inplace(rs.permute_inplace(records).reshape(2, 6))["f1"][1].tolist() == [4, 6]


def test_the_result_keeps_the_memory_alive():
    result = rs.permute_inplace(np.arange(600_000).reshape(600, 1000))
    np.full(600_000, -1)
    assert result[999, 599] == 599_999


def test_refusals_move_nothing():
    a = np.arange(24).reshape(4, 6)
    records = np.zeros((2, 3), "i4,i4,i4")
    for error, cause, arguments in [
        (ValueError, "contiguous", (a[:, :5], None)),
        (ValueError, "contiguous", (a[::-1], None)),
        (ValueError, "read-only", (np.broadcast_to(a, a.shape), None)),
        (ValueError, "repeated", (a, (0, 0))),
        (np.exceptions.AxisError, "out of bounds", (a, (0, 2))),
        (ValueError, "other fields", (records[["f0", "f2"]], None)),
        (TypeError, "must be an array", ([[1, 2]], None)),
    ]:
        with pytest.raises(error, match=cause):
            rs.permute_inplace(*arguments)
    assert np.array_equal(a.ravel(), np.arange(24))
