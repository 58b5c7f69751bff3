"""The numeric types, awkward values of them, and comparison that overlooks which NaN is which."""

import itertools

import ml_dtypes
import numpy as np

from arrays import assert_same, random_array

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


def values_of(dtype):
    """Every value of a small type. Otherwise random bits, and values on and beside the ties of every narrower float."""
    if dtype.kind == "b":
        return np.arange(301) % 3 == 0
    if dtype.itemsize <= 2:
        return np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    ties = [
        sign * (2**top + 2 ** (top - bits) * odd + nudge)
        for top, bits in itertools.product([11, 15, 24, 30, 52, 53, 62], [8, 11, 24])
        for sign, odd, nudge in itertools.product([1, -1], [1, 3], [-1, 0, 1])
        if top >= bits
    ]
    special = np.array(ties)
    if is_inexact(dtype):
        scaled = [special * 2.0**exponent for exponent in (0, -30, -52, -72, -182)]
        special = np.concatenate([*scaled, np.arange(-300, 300) / 2, [np.inf, -np.inf, np.nan, -0.0, 65520]])
    return np.concatenate([special.astype(dtype), random_array((3001,), dtype)])
