"""Times local transforms beside ducc0 and FFTW, all from one array into another."""

import argparse
import math
from functools import partial

import ducc0
import numpy as np
import pyfftw

import restride as rs
from cases import Case
from report import Times, add_arguments, run_cases
from timing import Call, seconds_per_call

PEERS = ["ducc0", "FFTW"]


def measure(case: Case, threads: int, repeats: int) -> Times:
    """The row named "copy" is the faster of the peers, so "of a copy" is restride's lead over that."""
    shape, dtype, is_inverse = case["shape"], np.dtype(case["dtype"]), case.get("inverse", False)
    axes, is_real, rng = case.get("axes", [*range(len(shape))]), dtype.kind == "f", np.random.default_rng(0)
    signal = np.empty(shape, dtype)
    spectrum = (rs.fft.rfftn if is_real else rs.fft.fftn)(np.zeros_like(signal), axes=axes)
    src, dst = (spectrum, signal) if is_inverse else (signal, spectrum)
    direction = "FFTW_BACKWARD" if is_inverse else "FFTW_FORWARD"
    fftw = pyfftw.FFTW(src, dst, axes, direction, ["FFTW_MEASURE"], threads, planning_timelimit=20)
    signal.view(signal.real.dtype)[...] = rng.standard_normal(signal.view(signal.real.dtype).shape)
    (rs.fft.rfftn if is_real else rs.fft.fftn)(signal, axes=axes, out=spectrum)
    original, lengths = src.copy(), [shape[axis] for axis in axes]

    name = ("i" if is_inverse else "") + ("rfftn" if is_real else "fftn")
    theirs = (
        partial(ducc0.fft.c2r, lastsize=lengths[-1])
        if name == "irfftn"
        else ducc0.fft.r2c
        if is_real
        else ducc0.fft.c2c
    )
    calls: dict[str, Call] = {
        # Nobody scales. FFTW's real inverse overwrites its input, which the others keep.
        "restride": partial(getattr(rs.fft, name), src, lengths, axes, "forward" if is_inverse else None, dst),
        "ducc0": partial(theirs, src, axes=axes, forward=not is_inverse, out=dst, nthreads=threads),
        "FFTW": fftw.execute,
    }
    calls["ducc0"]()
    wanted = dst.copy()
    calls["restride"]()
    assert np.linalg.norm((dst - wanted).ravel()) < 20 * np.finfo(dtype).eps * np.linalg.norm(wanted.ravel()), case
    best, count = dict.fromkeys(calls, math.inf), max((1 << 20) // src.nbytes, 1)
    for _ in range(repeats):
        for contender, call in calls.items():
            src[...] = original
            best[contender] = min(best[contender], seconds_per_call(call, count))
    return best | {"copy": min(best[peer] for peer in PEERS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    rs.set_num_threads(options.threads)
    setting = f"threads: {options.threads}; 'copy' is the faster peer"
    run_cases(
        options, setting, ["restride", *PEERS], partial(measure, threads=options.threads, repeats=options.repeats)
    )


if __name__ == "__main__":
    main()
