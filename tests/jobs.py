"""A job for each part of the package, which checks its own result. A larger `n` makes it large enough for threads."""

import contextlib
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import restride as rs
from restride import dist


@cache
def cells(n):
    """Whole numbers, whose sums are exact in any order."""
    return (np.arange(n * (n + 1) * (n + 2)) % 13).astype("f8").reshape(n, n + 1, n + 2)


def permute(n):
    assert np.array_equal(rs.permute(cells(n), (2, 0, 1)), cells(n).transpose(2, 0, 1))


def permute_inplace(n):
    assert np.array_equal(rs.permute_inplace(cells(n).copy()), cells(n).T)


def convert(n):
    out = np.empty(cells(n).T.shape, ">f4")
    rs.copyto(out, cells(n).T, scale=2)
    assert np.array_equal(out / 2, cells(n).T)


def pack(n):
    buffers = rs.pack(cells(n), rs.Layout(cells(n).shape, "sep,f,f(pad=8)"))
    assert np.array_equal(buffers[-1][: n + 1], cells(n)[-1, :, 0])


def fold(n):
    assert np.array_equal(rs.reduce_ranks(cells(n)), cells(n).sum(0))


def transform(n):
    spectrum = rs.fft.rfftn(cells(n))
    assert round(spectrum[0, 0, 0].real) == cells(n).sum()
    assert np.allclose(rs.fft.irfftn(spectrum, cells(n).shape), cells(n))


def contract(n):
    a = cells(n)
    assert np.array_equal(rs.einsum("ijk,ljk->il", a, a)[:, 1], (a * a[1]).sum((1, 2)))


def on_ranks(n, ranks=3):
    def work(comm, path):
        p = dist.Pencils(comm, cells(n).shape)
        u = p.x_to_z(p.x.scatter(cells(n)))
        u.save(path)
        spectrum = dist.Fft(p.y, float).forward(p.y.load(path))
        assert np.array_equal(u.local, cells(n)[p.z.box])
        return round(spectrum.gather()[0, 0, 0].real), comm.all_reduce(u.local.sum()).item()

    with tempfile.TemporaryDirectory() as folder:
        assert set(dist.run(ranks, lambda comm: work(comm, Path(folder, "u.npy")))) == {(cells(n).sum(),) * 2}


def be_refused(n):
    a = cells(n)
    for call in (
        lambda: rs.permute(a, (0, 0, 1)),
        lambda: rs.matmul(a, a),
        lambda: rs.fft.fft(a, out=a),
        lambda: rs.Layout(a.shape, "c,c,q"),
        lambda: dist.run(2, lambda comm: comm.all_reduce(a[comm.rank :])),
    ):
        with contextlib.suppress(ValueError, TypeError):
            call()
            raise AssertionError("it was not refused")


JOBS = [permute, permute_inplace, convert, pack, fold, transform, contract, on_ranks, be_refused]
