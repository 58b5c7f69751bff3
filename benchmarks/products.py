"""Times products beside NumPy, and contractions also beside TBLIS."""

import argparse
import math
import time
from functools import partial

import numpy as np
import pytblis
from threadpoolctl import threadpool_limits

import restride as rs
from cases import Case
from report import Times, add_arguments, run_cases
from timing import Array, Call, seconds_per_call

PEERS = ["NumPy", "TBLIS"]
# Quick cases are repeated for about this many seconds, so that the clock can time them.
LEAST_TIMING = 0.02
# The peers' threads spin for a while after a call, on the cores that the next contender needs.
SETTLING = 0.15


def random_array(rng: np.random.Generator, shape: list[int], dtype: np.dtype[np.generic]) -> Array:
    if dtype.kind in "iu":
        return rng.integers(0, 1 << 64, shape, np.uint64).astype(dtype)
    if dtype.kind == "c":
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)
    return rng.standard_normal(shape).astype(dtype)


def contenders(case: Case) -> dict[str, Call]:
    """All fill one array, unless NumPy's function takes no `out`; then all allocate."""
    rng, dtype = np.random.default_rng(0), np.dtype(case.get("dtype", "f8"))
    if subscripts := case.get("einsum"):
        terms = subscripts.replace("->", ",").split(",")
        *operands, out = (random_array(rng, [case["sizes"][label] for label in term], dtype) for term in terms)
        return {
            "restride": partial(rs.einsum, subscripts, *operands, out=out),
            "NumPy": partial(np.einsum, subscripts, *operands, out=out, optimize=True),
            "TBLIS": partial(pytblis.contract, subscripts, *operands, out=out),
        }
    name, operands = case.get("call", "matmul"), [random_array(rng, shape, dtype) for shape in case["shapes"]]
    # One shape stands for an array and its own transpose.
    operands = [operands[0], operands[0].mT] if len(operands) == 1 else operands
    operands = [each.mT if place in case.get("turned", []) else each for place, each in enumerate(operands)]
    options = {"out": rs.matmul(*operands)} if name == "matmul" else {}
    return {
        key: partial(getattr(module, name), *operands, **options) for key, module in [("restride", rs), ("NumPy", np)]
    }


def check(calls: dict[str, Call], case: Case) -> None:
    wanted = np.array(calls["NumPy"]())
    for call in calls.values():
        found = np.asarray(call())
        tolerance = 0 if wanted.dtype.kind in "biu" else np.finfo(wanted.dtype).eps ** 0.5 * np.abs(wanted).max()
        assert np.abs(found - wanted).max() <= tolerance, case
        found[...] = 0


def measure(case: Case, threads: int, repeats: int) -> Times:
    """The row named "copy" is the faster of the peers, so "of a copy" is restride's lead over that."""
    calls = contenders(case)
    check(calls, case)
    counts = {name: math.ceil(LEAST_TIMING / seconds_per_call(call, 1)) for name, call in calls.items()}
    best = dict.fromkeys(calls, math.inf)
    for _ in range(repeats):
        for name, call in calls.items():
            time.sleep(SETTLING if threads > 1 else 0)
            best[name] = min(best[name], seconds_per_call(call, counts[name]))
    return best | {"copy": min(best[peer] for peer in PEERS if peer in best)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    rs.set_num_threads(options.threads)
    pytblis.set_num_threads(options.threads)
    threadpool_limits(options.threads, "blas")
    setting = f"threads: {options.threads}; 'copy' is the faster peer"
    run_cases(
        options, setting, ["restride", *PEERS], partial(measure, threads=options.threads, repeats=options.repeats)
    )


if __name__ == "__main__":
    main()
