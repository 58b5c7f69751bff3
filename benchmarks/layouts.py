"""Times fused copies, tagged layouts and in-place permutes beside a plain copy and NumPy, and checks every answer.

    python benchmarks/layouts.py fused|tagged|square|oblong|CASES.json [--threads N]

It builds the plain copy with Cargo. `docs/benchmarks.md` gives the method.
"""

import argparse
import ctypes
import math
import re
from typing import Any

import ml_dtypes  # noqa: F401  (it teaches NumPy the name bfloat16)
import numpy as np

import restride
from cases import Case
from report import Times, add_arguments, run_cases
from timing import Array, Call, best_times, build_peers, plain_copies

CHECKED = 100_000


def random_numbers(count: int, dtype: str) -> Array:
    """From 0 to 200, which every cast of the suites can hold once they are scaled."""
    parts = 2 if np.dtype(dtype).kind == "c" else 1
    reals = np.random.default_rng(0).random(parts * count, np.float32) * 200
    return (reals.view(np.complex64) if parts == 2 else reals).astype(dtype)


def fused(case: Case) -> tuple[dict[str, Call], int]:
    src = random_numbers(math.prod(case["shape"]), case["from"]).reshape(case["shape"]).transpose(case.get("axes", 0))
    dst = np.empty(src.shape, case["to"])
    scale, conj = case.get("scale"), case.get("conj", False)
    scale = complex(scale) if isinstance(scale, str) else scale

    def with_numpy() -> None:
        if conj:
            np.conjugate(src, out=dst)
        if scale is not None:
            np.multiply(dst if conj else src, scale, out=dst, casting="unsafe")
        elif not conj:
            np.copyto(dst, src, casting="unsafe")

    def with_restride() -> None:
        restride.copyto(dst, src, casting="unsafe", scale=scale, conj=conj)

    with_numpy()
    expected = dst.copy()
    dst.fill(0)
    with_restride()
    # NumPy multiplies in another precision, and with fused multiply-adds.
    is_right = np.array_equal(dst, expected) if scale is None else np.allclose(dst, expected, rtol=1e-6, atol=0)
    if not is_right:
        raise SystemExit(f"wrong result for {case}")
    return {"restride": with_restride, "numpy": with_numpy}, src.nbytes + dst.nbytes


def places(layout: restride.Layout, indices: list[Array]) -> tuple[Any, Any]:
    """The buffers and the offsets of some elements."""
    tags = layout.tags.split(",")
    inner = next(
        (4 if extent == 3 else extent for extent, tag in zip(layout.shape, tags, strict=True) if tag == "vec"), 1
    )
    buffer, offset, buffers = 0 * indices[0], 0 * indices[0], 1
    for tag, extent, stride, index in reversed(list(zip(tags, layout.shape, layout.strides, indices, strict=True))):
        if stride is None:
            buffer, buffers = buffer + buffers * index, buffers * extent
        else:
            block = int(found[1]) if (found := re.search(r"block=(\d+)", tag)) else 1
            offset, inner = offset + index // block * stride + index % block * inner, inner * block
    return buffer, offset


def tagged(case: Case) -> tuple[dict[str, Call], int]:
    layouts = [restride.Layout(case["shape"], case[side]) for side in ("from", "to")]
    whole = random_numbers(layouts[0].buffer_count * layouts[0].buffer_len, case["dtype"])
    src = [buffer.copy() for buffer in whole.reshape(layouts[0].buffer_count, -1)]
    dst = [np.ones(layouts[1].buffer_len, case["dtype"]) for _ in range(layouts[1].buffer_count)]
    plan = restride.CopyPlan(layouts[0], layouts[1], case["dtype"])
    plan(src, dst)
    rng = np.random.default_rng(1)
    indices = [np.append(rng.integers(extent, size=CHECKED), extent - 1) for extent in case["shape"]]
    if not np.array_equal(np.stack(src)[places(layouts[0], indices)], np.stack(dst)[places(layouts[1], indices)]):
        raise SystemExit(f"wrong result for {case}")
    return {"restride": lambda: plan(src, dst)}, sum(buffer.nbytes for buffer in src + dst)


def in_place(case: Case) -> tuple[dict[str, Call], int]:
    a = random_numbers(math.prod(case["shape"]), case["dtype"]).reshape(case["shape"])
    expected = a.transpose(case["axes"]).copy()
    if not np.array_equal(restride.permute_inplace(a, case["axes"]), expected):
        raise SystemExit(f"wrong result for {case}")
    return {"restride": lambda: restride.permute_inplace(a, case["axes"])}, 2 * a.nbytes


def measure(case: Case, library: ctypes.CDLL, repeats: int) -> Times:
    calls, traffic = (in_place if "to" not in case else tagged if "dtype" in case else fused)(case)
    src, dst = np.ones(traffic // 2, np.uint8), np.ones(traffic // 2, np.uint8)
    return best_times(plain_copies(library, src, dst), calls, repeats, traffic // 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--threads", type=int, default=restride.get_num_threads())
    arguments = parser.parse_args()
    restride.set_num_threads(arguments.threads)
    library, setting = build_peers([]), f"threads: {arguments.threads}"
    run_cases(arguments, setting, ["restride", "numpy"], lambda case: measure(case, library, arguments.repeats))


if __name__ == "__main__":
    main()
