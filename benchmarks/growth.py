"""Prints the time per byte and the extra memory of each kind of job, at one size and at ten times that."""

import re
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np

import restride as rs
from restride import dist
from timing import Array, Call, seconds_per_call

# About 128 MiB of float64.
SHAPE = (250, 252, 270)


def transposing(a: Array, out: Array) -> Call:
    def work(comm: dist.Comm) -> None:
        p = dist.Pencils(comm, a.shape, contiguous=False)
        p.x_to_z(p.x.wrap(a[p.x.box]), p.z.wrap(out[p.z.box]))

    return partial(dist.run, 2, work)


# From a source and a destination of one shape to a call.
JOBS: dict[str, Callable[[Array, Array], Call]] = {
    "permute": lambda a, out: partial(rs.permute, a, out=out.reshape(a.T.shape)),
    "cast": lambda a, out: partial(rs.copyto, out.reshape(a.T.shape).view("i8"), a.T, casting="unsafe"),
    "pack": lambda a, out: partial(rs.pack, a, rs.Layout(a.shape, "c(block=5),c(block=4),c"), out=[out]),
    "in place": lambda a, _: partial(rs.permute_inplace, a),
    "reduction": lambda a, out: partial(rs.reduce_ranks, a, out=out[0]),
    "FFT": lambda a, out: partial(rs.fft.fftn, a.view("c16"), out=out.view("c16")),
    "einsum": lambda a, out: partial(rs.einsum, "ijk,lj->ilk", a, np.ones((SHAPE[1], SHAPE[1])), out=out),
    "pencils": transposing,
}


def resident_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(job: str, times: int) -> tuple[float, float]:
    """Seconds for a GiB of source, and the MiB by which the peak rose."""
    a = np.random.default_rng(0).random((times * SHAPE[0], *SHAPE[1:]))
    out = a.copy()
    call, before = JOBS[job](a, out), resident_mib("VmRSS")
    best = min(seconds_per_call(call, 1) for _ in range(5))
    return best * 2**30 / a.nbytes, resident_mib("VmHWM") - before


def main() -> None:
    print("| Job | Seconds a GiB | At ten times | Extra MiB | At ten times |\n|---|---|---|---|---|")
    for job in JOBS:
        # A process of its own gives each a peak of its own.
        with Pool(1, maxtasksperchild=1) as processes:
            (usual, usual_mib), (large, large_mib) = processes.starmap(measure, [(job, 1), (job, 10)], chunksize=1)
        print(f"| {job} | {usual:.3f} | {large:.3f} | {usual_mib:.0f} | {large_mib:.0f} |", flush=True)


if __name__ == "__main__":
    main()
