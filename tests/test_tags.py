"""The tag language: strides, sizes, printing and refusals."""

import copy
import pickle

import numpy as np
import pytest

import restride as rs


@pytest.mark.parametrize(
    ("shape", "tags", "strides", "count", "length"),
    [
        ((), "", (), 1, 1),
        ((), "c?", (), 1, 1),
        ((4, 6, 7), "c,c,c", (42, 7, 1), 1, 168),
        ((4, 6, 7), " F,f , F", (1, 4, 24), 1, 168),
        ((4, 6, 7), "c,f,c", (7, 28, 1), 1, 168),
        ((4, 6, 7), ["c", "c", "f"], (6, 1, 24), 1, 168),
        ((4, 6, 7), "['c', \"c\", f]", (6, 1, 24), 1, 168),
        ((7,), "('c(pad=4)',)", (1,), 1, 8),
        ((4, 6, 7), "N2,n0,N1:", (42, 1, 6), 1, 168),
        ((4, 6, 7), "N-2,N0,N-1", (1, 28, 4), 1, 168),
        ((4, 7), "N1,N0:stride:3", (21, 3), 1, 84),
        ((4, 7), "N1,N0:stride:-1", (7, -1), 1, 28),
        ((4, 7), "N1:Stride:9->0,N0->0", (9, 1), 1, 36),
        ((4, 7), "stride:2*(3+2)-1->0,c", (9, 1), 1, 34),
        ((4, 7), "stride: - -1 0, s t r i d e : -1", (10, -1), 1, 37),
        ((4, 7), "stride:0,c", (0, 1), 1, 7),
        ((4, 7), "c,c (pad=4)", (8, 1), 1, 32),
        ((4, 7), "c(pad=16),c", (7, 1), 1, 32),
        ((7, 4, 2), "N0:(PAD=3),N1,N2", (1, 9, 36), 1, 72),
        ((4, 6, 7), "c,SEP,c", (7, None, 1), 6, 28),
        ((4, 6, 7), "sep,c,sep", (None, 1, None), 28, 6),
        ((0, 7), "sep,c", (None, 1), 0, 7),
        ((2, 0), "sep,c", (None, 1), 2, 0),
        ((3, 6, 7), "vec,c,c", (1, 28, 4), 1, 168),
        ((6, 5), "c,vec", (5, 1), 1, 30),
        ((6, 3), "stride:10,vec", (10, 1), 1, 54),
        ((2, 20, 3, 5), "c,c(block=8),c,c", (360, 120, 40, 8), 1, 720),
        ((9, 17), "c(block=8),c(block=4)", (160, 32), 1, 320),
        ((9, 2, 3), "f(block=2),f,vec", (8, 40, 1), 1, 80),
        ((6, 4), "sep?,c,vec ?", (4, 1), 1, 24),
        ((6, 4), "N0?,N2,N1", (4, 1), 1, 24),
    ],
)
def test_strides_and_sizes(shape, tags, strides, count, length):
    layout = rs.Layout(shape, tags)
    assert (layout.shape, layout.strides, layout.buffer_count, layout.buffer_len) == (shape, strides, count, length)
    twins = [rs.Layout(shape, layout.tags), rs.Layout(shape, str(layout)), eval(repr(layout), vars(rs))]
    assert len({layout, *twins, pickle.loads(pickle.dumps(layout)), copy.deepcopy(layout)}) == 1


def test_names_parameters_and_given_strides():
    names = ["z", "y", "x"]
    assert rs.Layout((4, 3, 2), {"x": "f", "z": "c", "y": "vec"}, names=names).strides == (4, 1, 16)
    assert rs.Layout((4, 7), "stride:n*N+n_2,c", params={"n": 2, "N": np.int8(5), "n_2": 1}).tags == "stride:11,c"
    assert rs.Layout(np.array([4, 7, 2]), "stride:AUTO,c,sep", strides=(-9, 5, None)).strides == (-9, 1, None)
    assert rs.Layout(7, "stride:automatic", params={"automatic": 3}).strides == (3,)


def test_layouts_are_equal_if_they_place_elements_alike():
    rows = rs.Layout((4, 7), "c,c")
    assert rows == rs.Layout((4, 7), "N1,N0(block=1)") == rs.Layout((4, 7), "stride:7,stride:1")
    assert len({rs.Layout((1, 3), tags) for tags in ["c,vec", "f,vec", "stride:9,c(block=4)"]}) == 1
    others = [rs.Layout((4, 7), tags) for tags in ["f,f", "c(pad=5),c", "sep,c", "stride:0,c", "c,c(block=2)"]]
    assert len({rows, *others, rs.Layout((7, 4), "c,c")}) == 7


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ("c,q", 'tag "q" at position 1: unknown tag'),
        ("c c", 'tag "c c" at position 0: unknown tag'),
        ("c,", "at position 1: it is empty"),
        ("", "it is empty"),
        ("c,c,x?", 'tag "x?" at position 2: unknown'),
        ("c,N", "N needs a whole number"),
        ("N0:c,N1", "take no level"),
        ("c,stride:", "it ends where a number"),
        ("c,stride:2.5", "numbers must be whole"),
        ("c,stride:(2", "closing bracket"),
        ("c,stride:4/2", "only +, - and *"),
        ("c,stride:K", 'unknown parameter "K"'),
        ("c,stride:auto", "auto needs strides"),
        ("c,N0", 'tag "N0" at position 1: N levels do not mix'),
        ("N0,stride:4", "do not mix"),
        ("N1,n1", 'tag "n1" at position 1: it repeats the level of tag "N1" at position 0'),
        ("N5,N3", "gap in the levels"),
        ("N2,N1?,N0", "gap in the levels"),
        ("c", "each of its 2 axes, but got 1"),
        ("c?,c,c,c", "but got 4"),
        ("vec,vec", "only one axis may be vec"),
        ("c,c(pad=0)", "pad must be at least 1, not 0"),
        ("c,c(block=2-5)", "block must be at least 1, not -3"),
        ("c,(pad=4)", "pad and block follow"),
        ("c,c(pad=4)(block=2)", "only one of"),
        ("c,c(size=4)", "the options are"),
        ("c,c->1", "image targets"),
        ("sep->0,c", "sep takes no option or target"),
        ("c,stride:9223372036854775808", "overflows"),
        ("c,stride:9223372036854775807", "overflows"),
        ("c(block=4294967296),c(block=4294967296)", "overflows"),
        ("c,stride:" + "(" * 33 + "1" + ")" * 33, "deeper than 32"),
        ("c," + " " * 4094 + "c", "the limit is 4096"),
        ({"x": "c", "y": "c"}, "need the names"),
    ],
)
def test_bad_tags_are_pointed_at(tags, cause):
    with pytest.raises(ValueError) as refusal:
        rs.Layout((4, 7), tags)
    assert cause in str(refusal.value)


def test_other_bad_arguments():
    assert rs.Layout((4,), "stride:" + "(" * 32 + "-" * 4000 + "3" + ")" * 32).strides == (3,)
    assert rs.Layout((256, 256), "sep,sep").buffer_count == 65536
    for error, cause, arguments, options in [
        (ValueError, "65792 buffers", ((256, 257), "sep,sep"), {}),
        (ValueError, 'unknown axis name "w"', ((4, 7), {"x": "c", "w": "c"}), {"names": ["x", "y"]}),
        (ValueError, '"y" is missing', ((4, 7), {"x": "c"}), {"names": ["x", "y"]}),
        (ValueError, 'tag "q" of axis "y"', ((4, 7), {"x": "c", "y": "q"}), {"names": ["x", "y"]}),
        (ValueError, '"x" is repeated', ((4, 7), "c,c"), {"names": ["x", "x"]}),
        (ValueError, "needs 2 names", ((4, 7), "c,c"), {"names": ["x"]}),
        (ValueError, "needs 2 strides", ((4, 7), "c,c"), {"strides": [1]}),
        (ValueError, "negative", ((4, -7), "c,c"), {}),
        (ValueError, "overflows", ((2**70,), "c"), {}),
        (ValueError, "at most 64", ((1,) * 65, ["c"] * 65), {}),
        (TypeError, "integer", ((4.0,), "c"), {}),
        (TypeError, "integer", ((4,), "c"), {"params": {"n": 1.5}}),
        (TypeError, "string", ((4,), [1]), {}),
    ]:
        with pytest.raises(error, match=cause):
            rs.Layout(*arguments, **options)
