"""Times `restride.permute` on an NVIDIA GPU beside a device copy, CuPy and PyTorch, and checks every answer.

    python benchmarks/device.py large|awkward|CASES.json

`docs/benchmarks.md` gives the method.
"""

import argparse
import math
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
import torch

import restride
from cases import Case
from report import Times, add_arguments, run_cases, slices_of

CALLS_PER_TIMING = 10


def seconds_per_call(call: Callable[[], object]) -> float:
    """All contenders work on the legacy default stream."""
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    call()
    start.record()
    for _ in range(CALLS_PER_TIMING):
        call()
    end.record()
    end.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, end)) / 1e3 / CALLS_PER_TIMING


def measure(case: Case, repeats: int) -> Times:
    axes, dtype = case["axes"], np.dtype(case.get("dtype", "float32"))
    within, corner, steps = slices_of(case)
    octets = torch.randint(256, (math.prod(within) * dtype.itemsize,), dtype=torch.uint8, device="cuda")
    whole = cupy.from_dlpack(octets).view(dtype).reshape(within)
    a = whole[corner][steps]
    expected = cupy.ascontiguousarray(a.transpose(axes))
    out = cupy.empty_like(expected)

    calls: dict[str, Callable[[], Any]] = {
        "restride": lambda: restride.permute(a, axes, out=out),
        "cupy": lambda: cupy.copyto(out, a.transpose(axes)),
    }
    if min(a.strides) > 0 and a.ndim <= 25:
        tensor, out_tensor = torch.from_dlpack(a), torch.from_dlpack(out)
        calls["torch"] = lambda: out_tensor.copy_(tensor.permute(axes))
    for name, call in calls.items():
        out.fill(0)
        call()
        if not cupy.array_equal(out.ravel().view("u1"), expected.ravel().view("u1")):
            raise SystemExit(f"{name} gives a wrong result for {case}")

    # A call on borrowed tensors waits for its kernel. On restride's own arrays it does not, just as the peers do not.
    calls["borrowed"] = calls.pop("restride")
    if a.flags.c_contiguous:
        own, own_out = restride.permute(a, range(a.ndim)), restride.permute(a, axes)
        calls["restride"] = lambda: restride.permute(own, axes, out=own_out)
    else:
        calls["restride"] = calls["borrowed"]
    calls["copy"] = lambda: out.data.copy_from_device_async(whole.data, out.nbytes)
    best = dict.fromkeys(calls, math.inf)
    for _ in range(repeats):
        for name, call in calls.items():
            best[name] = min(best[name], seconds_per_call(call))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    arguments = parser.parse_args()
    names = ["restride", "borrowed", "cupy", "torch"]
    run_cases(arguments, torch.cuda.get_device_name(), names, lambda case: measure(case, arguments.repeats))


if __name__ == "__main__":
    main()
