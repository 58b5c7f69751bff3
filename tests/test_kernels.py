"""Generated C kernels, compiled with `cc` and run against the model."""

import ctypes
import random
import subprocess

import numpy as np
import pytest

import restride as rs
from arrays import assert_same, random_array
from layout_model import Model, random_shape

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]


def compiled(folder, sources):
    (folder / "kernels.c").write_text("\n".join(sources))
    traps = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    subprocess.run(["cc", *STRICT, *traps, "-shared", "-fPIC", "kernels.c", "-o", "kernels.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "kernels.so"))


def call(kernel, src, dst, extents=()):
    """Runs a kernel on copies of `dst` that lie between guards, and gives what it made of them."""
    guarded = [np.frombuffer(bytearray(b"<" * 64 + buffer.tobytes() + b">" * 64), "u1") for buffer in dst]
    pointers = [ctypes.c_void_p(buffer.ctypes.data) for buffer in [*src, *(each[64:] for each in guarded)]]
    kernel(*pointers, *map(ctypes.c_ssize_t, extents))
    assert all(each[:64].tobytes() + each[-64:].tobytes() == b"<" * 64 + b">" * 64 for each in guarded)
    return [each[64:-64].view(buffer.dtype) for each, buffer in zip(guarded, dst, strict=True)]


@pytest.mark.parametrize("dynamic", [False, True])
def test_random_layouts(tmp_path, dynamic):
    rng, cases, sources = random.Random(5), [], []
    for number in range(200):
        shape, dtype = random_shape(rng, 5000), rng.choice(["?", "i1", "f2", "u4", "f4", ">f8", "c8", "c16", "S3"])
        src, dst = Model.random(rng, shape), Model.random(rng, shape)
        plan = rs.CopyPlan(rs.Layout(shape, src.tags), rs.Layout(shape, dst.tags), dtype)
        sources.append(plan.source("c", f"kernel{number}", dynamic=dynamic))
        cases.append((shape, dtype, src, dst))
    library = compiled(tmp_path, sources)
    for number, (shape, dtype, src, dst) in enumerate(cases):
        free = [dynamic and not {"sep", "vec"} & set(kinds) for kinds in zip(src.kinds, dst.kinds, strict=True)]
        sizes = [rng.choice([1, 7, 9, 33 if len(shape) < 4 else 2]) if free[k] else shape[k] for k in range(len(shape))]
        a = random_array(sizes, dtype)
        before = dst.buffers(np.zeros_like(a), padding=0x77, gap=0xEE)
        extents = [size for size, is_free in zip(sizes, free, strict=True) if is_free]
        found = call(library[f"kernel{number}"], src.buffers(a, 0x55, 0x66), before, extents)
        for own, expected in zip(found, dst.buffers(a, gap=0xEE), strict=True):
            assert own.tobytes() == expected.tobytes(), sources[number]


def test_given_strides_and_empty_arrays(tmp_path):
    def source(shape, src, dst, name, dynamic):
        return rs.CopyPlan(rs.Layout(shape, src), rs.Layout(shape, dst), "i4").source("C", name, dynamic=dynamic)

    library = compiled(
        tmp_path,
        [
            source((2, 3), "stride:-3,c", "N1,N0:stride:-2", "flip", False),
            source((9, 9), "stride:-3,c", "N1,N0:stride:-2", "flip_any", True),
            source((2, 3), "stride:0,stride:0", "c,c", "fill", True),
            source((0, 5), "sep,c", "c,c", "no_buffers", False),
            source((2, 0), "sep,c", "sep,c", "no_elements", False),
        ],
    )
    src, dst = [np.arange(6, dtype="i4")], [np.full(12, -1, "i4")]
    expected = np.array([5, -1, 4, -1, 3, -1, 2, -1, 1, -1, 0, -1], "i4")
    assert_same(call(library.flip, src, dst)[0], expected)
    assert_same(call(library.flip_any, src, dst, (2, 3))[0], expected)
    assert_same(call(library.flip_any, src, dst, (0, 3))[0], dst[0])
    assert call(library.fill, [src[0][4:]], dst, (2, 5))[0].tolist() == [4] * 10 + [-1] * 2


def test_a_transpose_is_tiled():
    source = rs.CopyPlan(None, rs.Layout((1000, 1000), "f,f"), "f4").source("c")
    assert "void copy(const float *restrict src0, float *restrict dst0)" in source
    assert "i0_tile += 32" in source and "i1_tile += 32" in source


@pytest.mark.parametrize(
    "name", ["", "2d", "a b", "a-b", "é", "f(){}", "x\n", "for", "bool", "main", "int8_t", "SIZE_MAX", "__x", "_Bool"]
)
def test_a_name_must_be_a_free_identifier(name):
    with pytest.raises(ValueError, match="identifier"):
        rs.CopyPlan(None, rs.Layout((2,), "c"), "f4").source("c", name)


def test_the_command_prints_the_same_kernel(cli):
    layouts = [rs.Layout((10, 3), tags) for tags in ("c,sep", "c(block=4),vec")]
    arguments = ["kernel", "--shape", "(10, 3)", "--from", "c, SEP", "--to", "c(block=n),vec", "--param", "n=4"]
    for dtype in ["d", "complex64", ">f4", "V12"]:
        printed = cli(*arguments, "--dtype", dtype, "--target", "c", "--name", "turn", "--dynamic")
        assert printed == rs.CopyPlan(*layouts, dtype).source("c", "turn", dynamic=True)
    cli(*arguments, "--dtype", "f4", "--name", "a;b", refusal="not an identifier")
    cli(*arguments, "--dtype", "f4", "--target", "fortran", refusal="target")
    cli("kernel", "--shape", "4,4", "--dtype", "f4", "--to", "c,q", refusal='--to: tag "q" at position 1')
