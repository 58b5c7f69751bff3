"""How the benchmarks on the host are timed, and the compiled contenders that they call."""

import ctypes
import json
import math
import os
import subprocess
import time
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

import restride
from cases import ROOT
from report import Times

# Small cases are repeated until about this many bytes have moved, so that the clock can time them.
BYTES_PER_TIMING = 16 << 20

Array = NDArray[Any]
Call = Callable[[], object]


class Job(ctypes.Structure):
    """`Job` in the restride-bench crate."""

    _fields_ = (
        ("src", ctypes.c_void_p),
        ("dst", ctypes.c_void_p),
        ("item_size", ctypes.c_size_t),
        ("ndim", ctypes.c_size_t),
        ("shape", ctypes.POINTER(ctypes.c_size_t)),
        ("src_strides", ctypes.POINTER(ctypes.c_ssize_t)),
        ("threads", ctypes.c_size_t),
    )


def build_peers(peers: list[str]) -> ctypes.CDLL:
    features = ",".join(peer for peer in peers if peer in ("strided-perm", "hptt"))
    command = ["cargo", "build", "--quiet", "--release", "-p", "restride-bench", f"--features={features}"]
    # Without this definition HPTT leaves its vector kernels out.
    environment = os.environ | {"CXXFLAGS": "-DHPTT_ARCH_AVX -mavx"}
    messages = subprocess.check_output([*command, "--message-format=json"], cwd=ROOT, env=environment)
    built = [message for message in map(json.loads, messages.splitlines()) if "filenames" in message]
    return ctypes.CDLL(built[-1]["filenames"][0])


def job_for(src: Array, dst: Array, threads: int) -> Any:
    shape = (ctypes.c_size_t * src.ndim)(*src.shape)
    strides = (ctypes.c_ssize_t * src.ndim)(*(stride // src.itemsize for stride in src.strides))
    return ctypes.byref(Job(src.ctypes.data, dst.ctypes.data, src.itemsize, src.ndim, shape, strides, threads))


def plain_copies(library: ctypes.CDLL, src: Array, dst: Array) -> list[Call]:
    """`memcpy` and a streaming loop, each of as many bytes as `src` has."""
    job = job_for(src, dst, restride.get_num_threads())
    return [lambda: library.plain_copy(job, 0), lambda: library.plain_copy(job, 1)]


def seconds_per_call(call: Call, count: int) -> float:
    started = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - started) / count


def best_times(copies: list[Call], calls: dict[str, Call], repeats: int, size: int) -> Times:
    """Lets the contenders take turns. Each moves `size` bytes."""
    count = min(max(BYTES_PER_TIMING // size, 1), 10_000)
    best = dict.fromkeys(["copy", *calls], math.inf)
    for _ in range(repeats):
        for name, call in [*(("copy", copy) for copy in copies), *calls.items()]:
            if count > 1:
                # The streaming copy has just taken the destination out of the cache.
                call()
            best[name] = min(best[name], seconds_per_call(call, count))
    return best
