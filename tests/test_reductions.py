"""`reduce_ranks` against a left-to-right loop of NumPy's operations."""

import functools
import itertools

import numpy as np
import pytest

import restride as rs
from arrays import assert_same, random_array
from numeric_types import BF16, NUMBERS, assert_equal_but_for_nan_bits, is_inexact

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def textbook_product(a, b):
    if a.dtype.kind != "c":
        return a * b
    product = np.empty_like(a)
    product.real, product.imag = a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real
    return product


STEPS = {
    "sum": np.add,
    "product": textbook_product,
    "min": lambda a, b: np.where((a != a) | (a <= b), a, b),
    "max": lambda a, b: np.where((a != a) | (a >= b), a, b),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def folded(stacked, op):
    wide = stacked.astype("f4") if stacked.dtype in ("f2", BF16) else stacked
    return functools.reduce(STEPS[op], wide).astype(stacked.dtype)


@pytest.mark.parametrize("op", STEPS)
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_every_type_and_operation(dtype, op):
    is_refused = (is_inexact(dtype) and op in ("and", "or", "xor")) or (dtype.kind == "c" and op in ("min", "max"))
    for ranks in [1, 2, 3, 7]:
        stacked = random_array((ranks, 4999), dtype)
        if dtype.kind == "b":
            stacked = stacked.view("u1") > 99
        elif is_inexact(dtype):
            stacked[:, ::2] = np.random.default_rng(1).normal(size=stacked[:, ::2].shape)
        if is_refused:
            with pytest.raises(TypeError, match=f"'{op}'.*{dtype}"):
                rs.reduce_ranks(stacked, op)
        else:
            assert_equal_but_for_nan_bits(rs.reduce_ranks(stacked, op), folded(stacked, op))


def test_inputs_that_others_got_wrong():
    for order in itertools.permutations([1, np.nan, 3, 4]):
        assert np.isnan(rs.reduce_ranks(order, "min")) and np.isnan(rs.reduce_ranks(order, " MAX"))
    assert rs.reduce_ranks(np.array([16384, 16384], "i2")) == -32768
    assert rs.reduce_ranks(np.array([0, 2**64 - 1], "u8"), "min") == 0
    for length in [1, 7, 10_000]:
        assert (rs.reduce_ranks(np.repeat(np.array([[1e8], [1], [-1e8], [1]], "f4"), length, axis=1)) == 1).all()
    assert rs.reduce_ranks(np.array([2048, 1, 1], "f2")) == 2050
    for op in ["min", "max"]:
        assert np.signbit(rs.reduce_ranks([[0.0, -0.0], [-0.0, 0.0]], op)).tolist() == [False, True]


def test_a_nan_has_the_same_bits_at_every_position():
    nans = np.repeat(np.array([[0x7FC00001], [0xFFC00002]], "u4"), 75, axis=1).view("f4")
    assert len({*rs.reduce_ranks(nans).view("u4"), *rs.reduce_ranks(nans[:, :1], "prod").view("u4")}) == 1


@pytest.mark.parametrize(("dtype", "out_dtype"), [("f8", "f8"), (">i4", "<i4"), ("<f2", ">f2"), (">c8", ">c8")])
@pytest.mark.parametrize("ranks", [1, 5])
def test_any_strides_and_byte_order_on_several_threads(dtype, out_dtype, ranks):
    stacked = (
        np.random.default_rng(2).integers(-99, 99, (3, 1201, ranks, 130)).astype(dtype).transpose(2, 1, 3, 0)[:, ::-1]
    )
    out = np.zeros((1201, 260, 3), out_dtype)
    view = out[:, ::2]
    assert rs.reduce_ranks(stacked, out=view) is view
    assert np.array_equal(view, stacked.astype("c16").sum(axis=0)) and not out[:, 1::2].any()


def test_out_may_be_part_of_the_input():
    stacked = np.arange(30_000).reshape(3, -1)
    expected = stacked.sum(axis=0)
    assert_same(rs.reduce_ranks(stacked, out=stacked[1, ::-1]), expected)


def test_refusals_write_nothing():
    assert rs.reduce_ranks(np.ones((2, 0, 3))).shape == (0, 3)
    out = np.zeros(3)
    for error, cause, arguments in [
        (ValueError, "at least one rank", (np.ones((0, 3)),)),
        (ValueError, "at least one rank", (1.0,)),
        (ValueError, r"\(2, 4\) has shape \(4,\), not \(3,\)", (np.ones((2, 4)),)),
        (ValueError, "must be sum", (np.ones((2, 3)), "mean")),
        (TypeError, "float32 gives that type, not float64", (np.ones((2, 3), "f4"),)),
        (TypeError, "cannot be folded", (np.ones((2, 3), "S1"),)),
    ]:
        with pytest.raises(error, match=cause):
            rs.reduce_ranks(*arguments, out=out)
    assert not out.any()
