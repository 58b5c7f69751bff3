"""Leaves each solver and kernel of the copy engine out in turn, and prints how much slower its cases then run.

    python benchmarks/solvers.py large awkward cached sweep [CASES.json ...] [--threads N]

A case counts for a solver if its plan changes without it. The solver earns the time without it, over the time with it.
"""

import argparse
import statistics
from collections import defaultdict

import numpy as np

import restride
from cases import Case, load
from restride import _native
from timing import best_times


def plan_without(case: Case, left_out: list[str]) -> restride.CopyPlan:
    _native.select_solvers([], left_out)
    shape = [case["shape"][axis] for axis in case["axes"]]
    # N0 is the fastest axis.
    tags = ",".join(f"N{len(shape) - 1 - axis}" for axis in case["axes"])
    return restride.CopyPlan(
        restride.Layout(shape, tags), restride.Layout(shape, ["c"] * len(shape)), case.get("dtype", "float32")
    )


def earnings(case: Case, names: list[str], memory: np.ndarray, repeats: int) -> dict[str, float]:
    """Of the solvers that this case's plan uses."""
    usual = plan_without(case, [])
    dtype, count = np.dtype(case.get("dtype", "float32")), int(np.prod(case["shape"]))
    src, dst = (side[: count * dtype.itemsize].view(dtype) for side in memory)
    chosen = str(usual).split(", or if unaligned")[0]
    others = {name: plan_without(case, [name]) for name in names if name in chosen}
    plans = {name: plan for name, plan in others.items() if not str(plan).startswith(chosen)} | {"usual": usual}
    expected = src.reshape(case["shape"]).transpose(case["axes"]).flat
    sample = np.random.default_rng(0).integers(count, size=10_000)
    for name, plan in plans.items():
        dst[sample] = np.zeros((), dtype)
        plan(src, dst)
        if dst[sample].tobytes() != expected[sample].tobytes():
            raise SystemExit(f"wrong result without {name} for {case}")
    calls = {name: lambda plan=plan: plan(src, dst) for name, plan in plans.items()}
    times = best_times([], {**calls}, repeats, src.nbytes)
    return {name: times[name] / times["usual"] for name in plans if name != "usual"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, help="vary the extents")
    arguments = parser.parse_args()
    restride.set_num_threads(arguments.threads)
    # A plan copies between whole buffers, so slices are left aside.
    cases = [case for suite in arguments.suites for case in load(suite, arguments.seed)]
    cases = [case for case in cases if not {"within", "steps"} & set(case)]
    most = max(int(np.prod(case["shape"])) * np.dtype(case.get("dtype", "float32")).itemsize for case in cases)
    memory = np.random.default_rng(0).integers(256, size=(2, -(-most // 4096) * 4096), dtype=np.uint8)
    names = [name for operation, name in _native.solvers() if operation == "copy"]
    earned = defaultdict(list)
    for case in cases:
        for name, ratio in earnings(case, names, memory, arguments.repeats).items():
            earned[name].append(ratio)
    print(f"{len(cases)} cases\n\n| Left out | Cases | Mean | Most | Least |\n|---|---|---|---|---|")
    for name in names:
        figures = (f"{of(earned[name]):.2f}" if earned[name] else "" for of in (statistics.geometric_mean, max, min))
        print(f"| {name} | {len(earned[name])} | {' | '.join(figures)} |")


if __name__ == "__main__":
    main()
