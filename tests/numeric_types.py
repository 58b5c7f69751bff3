"""The numeric types, and comparison that overlooks which NaN is which."""

import ml_dtypes
import numpy as np

from arrays import assert_same

BF16 = np.dtype(ml_dtypes.bfloat16)
NUMBERS = [*map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]), BF16]


def is_inexact(dtype):
    return dtype.kind in "fc" or dtype == BF16


def assert_equal_but_for_nan_bits(found, expected):
    if found.dtype.kind == "c":
        found, expected = (np.stack([array.real, array.imag]) for array in (found, expected))
    if is_inexact(found.dtype):
        assert np.array_equal(np.isnan(found), np.isnan(expected))
        found, expected = found[~np.isnan(found)], expected[~np.isnan(expected)]
    assert_same(found, expected)
