"""`pack`, `unpack` and `CopyPlan` against the model."""

import copy
import pickle
import random

import numpy as np
import pytest

import restride as rs
from arrays import DTYPES, assert_same, random_array
from layout_model import Model, random_shape


def assert_all_same(found, expected):
    assert len(found) == len(expected)
    for own, other in zip(found, expected, strict=True):
        assert_same(own, other)


def check(a, src, dst):
    layouts = [rs.Layout(a.shape, model.tags) for model in (src, dst)]
    assert_all_same(rs.pack(a, layouts[1]), dst.buffers(a))
    sources = src.buffers(a, padding=0x55, gap=0x66)
    assert_same(rs.unpack(sources, layouts[0]), a)
    out = dst.buffers(np.zeros_like(a), padding=0x77, gap=0xEE)
    rs.CopyPlan(*layouts, a.dtype)(sources, out)
    assert_all_same(out, dst.buffers(a, gap=0xEE))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_random_layouts(dtype):
    rng = random.Random(str(dtype))
    for _ in range(25):
        shape = random_shape(rng, 3000)
        a = random_array(shape[::-1], dtype).T
        check(a, Model.random(rng, shape), Model.random(rng, shape))


@pytest.mark.parametrize(
    ("shape", "dtype", "src", "dst"),
    [
        ((700_001, 3), "f4", ["c", "sep"], ["c", "vec"]),
        ((700_001, 3), "f4", ["c", "vec"], ["c", "sep"]),
        ((1501, 1703, 3), "u1", ["c", "c", "c"], ["c", "c", "vec"]),
        ((1501, 1703, 3), "u1", ["c", ("pad", 64), "vec"], ["c", "c", "c"]),
        ((11, 67, 3001), "f4", ["c", ("block", 6), "c"], ["c", ("block", 16), "c"]),
        ((1003, 1001), "f8", [("block", 100), ("block", 7)], [("block", 8), ("block", 64)]),
    ],
)
def test_arrays_that_are_streamed(shape, dtype, src, dst):
    models = [Model(kinds, [k for k, kind in enumerate(kinds) if kind not in ("sep", "vec")]) for kinds in (src, dst)]
    check(random_array(shape, dtype), *models)


@pytest.mark.parametrize("shape", [(2, 0), (0, 5)])
def test_empty_arrays(shape):
    layout = rs.Layout(shape, "sep,c")
    buffers = rs.pack(np.empty(shape), layout)
    assert [buffer.shape for buffer in buffers] == [(shape[1],)] * shape[0]
    assert rs.unpack(buffers, layout).shape == shape
    rs.CopyPlan(None, layout, "f8")([np.empty(0)], buffers)


def test_sources_may_repeat_and_run_backwards():
    assert rs.unpack(np.arange(4), rs.Layout((2, 3), "stride:1,stride:-1")).tolist() == [[2, 1, 0], [3, 2, 1]]
    with pytest.raises(ValueError, match="overlap"):
        rs.pack(np.zeros((2, 3)), rs.Layout((2, 3), "stride:0,c"))


def test_buffers_with_steps_other_byte_orders_and_overlap():
    a, planes = np.arange(12).reshape(4, 3), rs.Layout((4, 3), "c(pad=5),sep")
    table = np.full((5, 3), -1, ">i8")
    out = list(table.T)
    assert rs.pack(a, planes, out=out) is out
    assert table.tolist() == [*a.tolist(), [-1] * 3]
    result = np.empty((3, 4), "<i8").T
    assert rs.unpack(table.T, planes, out=result) is result
    assert np.array_equal(result, a)

    flat, columns = np.arange(12), rs.Layout((4, 3), "f,f")
    rs.pack(flat.reshape(4, 3), columns, out=[flat])
    assert np.array_equal(flat, a.T.ravel())
    rs.unpack([flat], columns, out=flat.reshape(4, 3))
    assert np.array_equal(flat, a.ravel())
    rs.CopyPlan(None, rs.Layout((4, 3), "c,sep"), int)([flat.reshape(4, 3)], flat.reshape(3, 4))
    assert np.array_equal(flat, a.T.ravel())


def test_wrong_buffers_are_refused_before_anything_is_written():
    a, layout = np.ones((2, 3)), rs.Layout((2, 3), "sep,c")
    first, locked = np.zeros(3), np.broadcast_to(np.zeros(3), 3)
    for error, cause, out in [
        (ValueError, "2 buffers, but got 1", [first]),
        (ValueError, "buffer 1 needs 3 elements, but holds 2", [first, np.zeros(2)]),
        (ValueError, "buffer 1 needs 3 elements, but holds 4", [first, np.zeros(4)]),
        (ValueError, "read-only", [first, locked]),
        (ValueError, "buffers 0 and 1 overlap", [first, first[::-1]]),
        (TypeError, "buffer 1 .* has dtype float32, not float64", [first, np.zeros(3, "f4")]),
        (TypeError, "must be an array", [first, [0, 0, 0]]),
    ]:
        with pytest.raises(error, match=cause):
            rs.pack(a, layout, out=out)
        with pytest.raises(error, match=cause):
            rs.CopyPlan(None, layout, "f8")([a], out)
        assert not first.any()
    with pytest.raises(ValueError, match=r"\(3, 2\).*\(2, 3\)"):
        rs.pack(a.T, layout)
    with pytest.raises(ValueError, match=r"\(3, 2\).*\(2, 3\)"):
        rs.CopyPlan(rs.Layout((3, 2), "c,c"), layout, "f8")
    with pytest.raises(TypeError, match="references"):
        rs.CopyPlan(None, layout, object)
    line = np.zeros(8)
    with pytest.raises(ValueError, match="buffers 0 and 2 overlap"):
        rs.pack(np.ones((3, 3)), rs.Layout((3, 3), "sep,c"), out=[line[0:6:2], line[1:7:2], line[2:8:2]])
    with pytest.raises(TypeError, match="no array has"):
        rs.CopyPlan(None, layout, "3f4")
    assert "float64" in repr(rs.CopyPlan(None, layout, None))
    with pytest.raises(MemoryError):
        rs.pack(a, rs.Layout((2, 3), "c,c(pad=1000000000000000)"))


def test_a_plan_says_what_it_chose():
    layouts = [rs.Layout((10**7, 3), tags) for tags in ("c,sep", "c,vec")]
    assert "streamed" in str(rs.CopyPlan(*layouts, "f4"))


def test_small_pixels_gathered_from_buffers_in_another_order():
    src, dst = Model(["sep", "sep", "c", "vec"], [2]), Model(["c", "c", "c", "c"], [2, 1, 0, 3])
    check(random_array((2, 3, 70, 3), "u1"), src, dst)


def test_plans_and_layouts_are_copied_and_pickled():
    plan = rs.CopyPlan(rs.Layout((2, 3), "f,f"), rs.Layout((2, 3), "c,vec"), ">i2")
    pickled = [pickle.loads(pickle.dumps(plan, protocol)) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    for twin in copy.copy(plan), copy.deepcopy(plan), *pickled:
        twin([np.arange(1, 7).astype(">i2")], [out := np.full(8, 9, ">i2")])
        assert (repr(twin), out.tolist()) == (repr(plan), [1, 3, 5, 0, 2, 4, 6, 0])
