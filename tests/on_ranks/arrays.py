import math
from fractions import Fraction

import ml_dtypes
import numpy as np

from restride import dist

from .collectives import RECORD, same


def cells(*shape):
    return np.arange(float(math.prod(shape))).reshape(shape)


def grids(size):
    return [(size // b, b) for b in range(1, size + 1) if size % b == 0]


def holds(u, whole):
    return same(u.local, whole[(..., *u.distribution.box)])


def check_the_six_transposes(comm, _):
    for grid, contiguous in [(grid, contiguous) for grid in [*grids(comm.size), None] for contiguous in (True, False)]:
        whole = cells(2, 70, 67, 69) if grid is None and contiguous else cells(2, 5, 9, 6) * 1j
        p = dist.Pencils(comm, whole.shape[1:], grid, contiguous=contiguous)
        for start, end in ["xy", "yx", "yz", "zy", "xz", "zx"]:
            u = getattr(p, start).scatter(whole if comm.rank == 0 else None)
            v = getattr(p, f"{start}_to_{end}")(u)
            assert v.distribution is getattr(p, end)
            assert holds(v, whole)
            assert v[1].local.transpose(v.distribution.order).flags.c_contiguous


def check_redistribution_with_halos_and_boxes(comm, _):
    whole, rank = cells(3, 6, 2, 11).astype(RECORD), comm.rank
    bricks = dist.Distribution(
        comm, whole.shape[1:], (1, *grids(comm.size)[-1 if comm.size > 4 else 0]), halo=(1, 0, 2)
    )
    edges = [*sorted(np.random.default_rng(1).integers(0, 12, comm.size - 1)), None]
    strip = slice(edges[-rank - 2] if rank < comm.size - 1 else 0, edges[-rank - 1])
    strips = dist.Distribution.from_boxes(comm, bricks.shape, (slice(None), (0, 2), strip), order=(-1, 0, 1))
    assert (strips.grid, strips.order, strips.halo) == (None, (2, 0, 1), (0, 0, 0))
    u = bricks.scatter(whole)
    v = u.redistribute(strips)
    assert holds(v, whole)
    assert same(v.gather(), whole)
    # A separate `out` is written even if nothing moves, and the array itself will do too.
    twin = dist.Distribution(comm, bricks.shape, bricks.grid).zeros(RECORD, 3)
    assert u.redistribute(bricks, out=twin) is twin
    assert holds(twin, whole)
    assert holds(u.redistribute(bricks, out=u), whole)
    for d in (bricks, strips):
        owners = np.empty(d.shape, int)
        for owner, box in enumerate(d.boxes):
            owners[box] = owner
        assert same(d.owner(np.argwhere(owners >= 0)), owners.ravel())


def check_halos_against_numpy_pad(comm, _):
    whole = cells(2, 5, 3, 4)
    for (a, b), periodic in zip(grids(comm.size) * 2, [True, False, (True, False, True)] * 3, strict=False):
        d = dist.Distribution(comm, whole.shape[1:], (a, 1, b), order=(1, 2, 0), halo=(3, 4, 1), periodic=periodic)
        padded = whole + 1
        for axis, (width, wraps) in enumerate(zip(d.halo, d.periodic, strict=True)):
            widths = [(width, width) if other == axis + 1 else (0, 0) for other in range(4)]
            padded = np.pad(padded, widths, "wrap" if wraps else "constant")
        u, v = d.scatter(whole + 1), d.zeros(float, 2)
        u.fill_halo()
        window = [slice(part.start, part.stop + 2 * width) for part, width in zip(d.box, d.halo, strict=True)]
        assert same(u.padded, padded[(..., *window)]) if u.local.size else not u.padded.any()

        v.padded = np.random.default_rng(comm.rank).integers(1, 100, v.padded.shape)
        filled_times_v = comm.all_reduce((u.padded * v.padded).sum())
        v.fold_halo()
        assert comm.all_reduce((u.local * v.local).sum()) == filled_times_v
        assert v.padded.sum() == v.local.sum()


def nearest(exact, dtype):
    """The closest number of that type, with ties to even, found by looking round a guess."""
    bits = np.array(float(exact)).astype(dtype).view(f"i{np.dtype(dtype).itemsize}")
    around = sorted(bits + np.array([-1, 0, 1], bits.dtype), key=lambda pattern: pattern % 2)
    return min(np.array(around).view(dtype), key=lambda number: abs(Fraction(float(number)) - exact))


def check_totals(comm, _):
    rng, d = np.random.default_rng(2), dist.Distribution(comm, (5, 101), halo=1)
    for dtype, spread in [("f8", 300), (">f8", 3), ("f4", 30), ("f2", 2), (ml_dtypes.bfloat16, 30)]:
        whole = (rng.normal(size=(2, 5, 101)) * 10.0 ** rng.integers(-spread, spread, (2, 5, 101))).astype(dtype)
        u = d.zeros(dtype, 2)
        u.padded, u.local = np.nan, whole[(..., *d.box)]
        exact = sum(map(Fraction, whole.astype(float).ravel()))
        assert u.sum(exact=True) == nearest(exact, whole.dtype.newbyteorder("="))
        assert math.isclose(u.sum(), exact, rel_tol=1e-12 if whole.itemsize == 8 else 1e-2)
        assert (u.min(), u.max(), type(u.sum())) == (whole.min(), whole.max(), whole.dtype.type)
    for dtype in ["?", "i1", "u8", "c8"]:
        whole = rng.integers(-100, 100, d.shape).astype(dtype) * (1 + 2j if dtype == "c8" else True)
        u = d.scatter(whole)
        assert same(u.sum(), whole.sum())
        assert same(u.sum(exact=True), whole.sum())
        assert dtype == "c8" or (u.min(), u.max()) == (whole.min(), whole.max())
    line, big, tiny = dist.Distribution(comm, 3), np.finfo(float).max, 5e-324
    sums = [([big, big, -big], big), ([big, big, 0], np.inf), ([1, 2**-53, tiny], 1 + 2**-52), ([1, 2**-53, 0], 1)]
    sums += [([tiny, -tiny, -tiny], -tiny), ([1, -np.inf, 1], -np.inf), ([np.inf, 0, -np.inf], np.nan)]
    for terms, wanted in sums:
        assert np.array_equal(line.scatter(np.array(terms, float)).sum(exact=True), wanted, equal_nan=True)
    assert np.isnan(line.scatter([1, 2, np.nan]).min())
    assert line.scatter(np.array([1, 2**-24, 2**-80], "f4")).sum(exact=True) == np.float32(1 + 2**-23)


def check_files_that_numpy_reads_and_writes(comm, folder):
    slabs, path = dist.Distribution(comm, (5, 4, 9), halo=1), folder / "state.npy"
    pencil = dist.Pencils(comm, slabs.shape, grids(comm.size)[-1]).z
    for dtype in ["c16", "?", ">f4", ">U2", ">M8[s]", RECORD, [("温度", "u1")]]:
        whole = cells(3, *slabs.shape).astype(int).astype(dtype)
        pencil.scatter(whole).save(path)
        assert np.array_equal(np.load(path), whole)
        comm.barrier()
        if comm.rank == 0:
            with open(path, "wb") as file:
                np.lib.format.write_array(file, np.asfortranarray(whole), version=(3, 0))
        comm.barrier()
        assert np.array_equal(slabs.load(str(path)).local, whole[(..., *slabs.box)])
    whole = cells(*slabs.shape).astype(ml_dtypes.bfloat16)
    slabs.scatter(whole).save(path)
    assert holds(pencil.load(path, out=pencil.zeros(whole.dtype)), whole)
