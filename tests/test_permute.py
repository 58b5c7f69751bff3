import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import restride as rs
from arrays import DTYPES, assert_same, random_array


@pytest.mark.parametrize("dtype", [*DTYPES, ml_dtypes.bfloat16], ids=str)
def test_random_views_match_numpy(dtype):
    rng = np.random.default_rng(1)
    for seed in range(60):
        ndim = rng.integers(6)
        shape = rng.integers(seed > 5, [1, 3000, 150, 40, 14, 9][ndim] + 1, ndim)
        steps = rng.choice([1, 1, 1, -1, 2, -3], ndim)
        a = random_array(shape, dtype, seed)[(*(slice(None, None, step) for step in steps), ...)]
        axes = rng.permutation(ndim)
        for order in "CF":
            turned = rs.permute(a, axes, order=order)
            assert_same(turned, a.transpose(axes))
            assert turned.flags[order] and turned.flags.owndata


def test_axes_are_given_as_numpy_takes_them():
    a = random_array((3, 4, 5), "f8")
    for axes in [(2, 0, 1), [2, 0, 1], (-1, -3, 1), np.array([2, 0, 1], "u1"), (np.int16(2), 0, 1)]:
        assert_same(rs.permute(a, axes), a.transpose(2, 0, 1))
    assert_same(rs.permute(a), a.T)
    assert_same(rs.permute(a, range(3), order="f"), a)
    assert_same(rs.permute(a[0, 0], 0), a[0, 0])


def test_array_likes_are_taken():
    assert rs.permute([[1, 2, 3], [4, 5, 6]]).tolist() == [[1, 4], [2, 5], [3, 6]]
    assert rs.permute(2.5).shape == ()


def test_axes_are_iterated_not_indexed():
    class Labelled(list):
        def __getitem__(self, label):
            raise KeyError(label)

    assert rs.permute(np.zeros((2, 3, 4)), Labelled([2, 0, 1])).shape == (4, 2, 3)


def test_an_empty_array_overlaps_nothing():
    a = np.empty(0).reshape(0, 1024, 1024, 1024)
    assert rs.permute(a, range(4), out=a) is a


def test_a_destination_is_checked_after_the_source_has_run_its_own_code():
    out = np.zeros(2)

    class Meddler:
        def __array__(self, dtype=None, copy=None):
            out.flags.writeable = False
            return np.ones(2)

    with pytest.raises(ValueError, match="read-only"):
        rs.copyto(out, Meddler())


def test_a_number_with_fields_moves_whole():
    dtype = np.dtype(("i4", {"names": ["low"], "formats": ["u1"], "offsets": [0], "itemsize": 4}))
    rs.copyto(out := np.zeros(1, dtype), np.array([0x01020304], "i4").view(dtype))
    assert out.view("i4")[0] == 0x01020304


def test_broadcast_unaligned_and_many_axes():
    broadcast = np.broadcast_to(random_array((70, 1), "f4"), (3, 70, 90))
    assert_same(rs.permute(broadcast, (2, 0, 1)), broadcast.transpose(2, 0, 1))
    field = random_array((90, 70), [("pad", "u1"), ("value", "f8")])["value"]
    assert not field.flags.aligned
    assert_same(rs.permute(field), field.T)
    many = random_array([2, 1, 1, 1] * 16, "u2")
    axes = np.random.default_rng(2).permutation(64)
    assert_same(rs.permute(many, axes), many.transpose(axes))
    for no_bytes in [[], "S0"]:
        assert rs.permute(np.ndarray((4, 3), no_bytes)).shape == (3, 4)


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_a_destination_one_element_off_alignment(axes):
    a, buffer = random_array((50, 50, 50), "f8"), np.zeros(50**3 + 2)
    rs.permute(a, axes, out=buffer[1:-1].reshape(a.shape))
    assert_same(buffer[1:-1].reshape(a.shape), a.transpose(axes))
    assert buffer[0] == buffer[-1] == 0


@pytest.mark.parametrize("columns", [4096, 4097])
def test_large_transposes_on_and_off_a_power_of_two(columns):
    a = random_array((4096, columns), "f8")
    assert_same(rs.permute(a), a.T)


@pytest.mark.full
def test_exact_beyond_two_to_the_32_elements():
    plane = random_array((1024, 4100), "u1")
    a = (
        plane
        + np.arange(1024).astype("u1")[:, None, None] * np.uint8(37)
        + (np.arange(1024) >> 8).astype("u1")[:, None, None]
    )
    turned = rs.permute(a, (2, 0, 1))
    assert turned.size > 2**32
    for index in [0, 1, 511, 1022, 1023]:
        assert np.array_equal(turned[:, index], a[index].T)
    for index in [0, 2047, 4095, 4096, 4099]:
        assert np.array_equal(turned[index], a[:, :, index])


def test_out_is_filled_whatever_its_strides():
    a, whole = random_array((30, 40), "i2"), np.zeros((90, 70), "i2", order="F")
    out, expected = whole[81:1:-2, 5:35], whole.copy()
    expected[81:1:-2, 5:35] = a.T
    assert rs.permute(a, out=out) is out
    assert_same(whole, expected)


def test_overlap_gives_the_result_of_separate_arrays():
    a = random_array((300, 300), "f4")
    expected = a.T.copy()
    assert_same(rs.permute(a, out=a), expected)
    line = np.arange(5000)
    rs.copyto(line[1:], line[:-1])
    assert line.tolist() == [0, *range(4999)]
    rs.copyto(line[:3000], line[:1999:-1])
    assert line[:3000].tolist() == list(range(4998, 1998, -1))


def test_fields_hidden_by_a_view_are_kept():
    records = np.zeros((2, 3), [("x", "i4"), ("y", "i4"), ("z", "i4")])
    records["y"] = 7
    source = random_array((3, 2), records.dtype)
    rs.permute(source[["x", "z"]], out=records[["x", "z"]])
    assert (records["y"] == 7).all()
    assert np.array_equal(records[["x", "z"]], source[["x", "z"]].T)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"axes": (1, 0)}, ValueError, "3 axes, but the permutation lists 2"),
        ({"axes": (0, 1, 1)}, ValueError, "axis 1 is repeated"),
        ({"axes": (0, 1, 3)}, np.exceptions.AxisError, "axis 3 is out of bounds"),
        ({"axes": (0, 1, 10**30)}, np.exceptions.AxisError, "out of bounds"),
        ({"axes": (0, 1, 2.0)}, TypeError, "2.0"),
        ({"axes": (False, True, 2)}, TypeError, "False"),
        ({"axes": range(10**12)}, ValueError, "the limit is 65536"),
        ({"axes": {0: 2, 1: 0, 2: 1}}, TypeError, "a list or a tuple, not dict"),
        ({"order": "K"}, ValueError, "C or F"),
        ({"out": np.zeros((3, 1, 2))}, ValueError, r"\(3, 2, 1\) into one of shape \(3, 1, 2\)"),
        ({"out": np.zeros((3, 2, 1), "i8")}, TypeError, "float64 to int64"),
        ({"out": np.broadcast_to(0.0, (3, 2, 1))}, ValueError, "read-only"),
        ({"out": as_strided(np.zeros(4), (3, 2, 1), (8, 8, 8))}, ValueError, "overlap"),
        ({"out": [[[0.0]] * 2] * 3}, TypeError, "not list"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(arguments, error, message):
    with pytest.raises(error, match=message):
        rs.permute(np.ones((1, 2, 3)), **arguments)
    assert not np.any(arguments.get("out", 0))


@pytest.mark.parametrize("dtype", [object, [("a", "i4"), ("b", object)], np.dtypes.StringDType()], ids=str)
def test_arrays_of_references_are_refused(dtype):
    with pytest.raises(TypeError, match="references"):
        rs.permute(np.zeros((2, 2), dtype))


def test_a_result_too_large_is_a_memory_error():
    with pytest.raises(MemoryError):
        rs.permute(np.broadcast_to(0.0, (2**28, 2**28)))


@pytest.mark.parametrize(
    ("ndim", "axes", "order", "perm", "inverse"),
    [
        (2, [0], "C", (1, 0), (1, 0)),
        (2, [0, -1], "F", (1, 0), (1, 0)),
        (3, [1], "F", (1, 0, 2), (1, 0, 2)),
        (4, [2, 0], "C", (1, 3, 2, 0), (3, 0, 2, 1)),
        (4, [3, 1], "F", (1, 3, 0, 2), (2, 0, 3, 1)),
        (0, [], "C", (), ()),
    ],
)
def test_innermost_axes(ndim, axes, order, perm, inverse):
    assert rs.innermost_axes(ndim, axes, order) == (perm, inverse)
