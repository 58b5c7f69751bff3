"""Times `restride permute` on a large file beside `cp`, checks the result, and reports its peak memory.

    python benchmarks/files.py FOLDER [--shape 32768,32768] [--axes 1,0] [--memory 256M] [--threads N]

The command must be installed. The folder needs room for two float32 files of that shape.
`docs/benchmarks.md` gives the method.
"""

import argparse
import json
import math
import os
import tempfile
import time
from pathlib import Path

import numpy as np

PIECE = 1 << 20


def integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def write_input(path: Path, shape: tuple[int, ...]) -> None:
    """Each element holds the low bits of its own number."""
    count = math.prod(shape)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for start in range(0, count, PIECE):
            file.write(np.arange(start, min(start + PIECE, count)).astype("<u4").tobytes())


def check_output(path: Path, shape: tuple[int, ...], axes: tuple[int, ...]) -> None:
    indices = [np.append(np.random.default_rng(axis).integers(n, size=2000), n - 1) for axis, n in enumerate(shape)]
    found = np.load(path, mmap_mode="r")[tuple(indices[axis] for axis in axes)].view("<u4")
    if not np.array_equal(found, np.ravel_multi_index(indices, shape).astype("<u4")):
        raise SystemExit("the result is wrong")


def run(command: list[str], output: Path, replace: bool) -> tuple[float, int]:
    """The seconds, and the peak resident memory in KiB, which is never less than this script's."""
    output.unlink(missing_ok=True)
    if replace:
        output.touch()
    os.sync()
    started = time.perf_counter()
    _, status, used = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - started, used.ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--shape", type=integers, default=(32768, 32768))
    parser.add_argument("--axes", type=integers, help="reversed by default")
    parser.add_argument("--memory", default="256M")
    parser.add_argument("--threads", default="2")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--replace", action="store_true", help="write over a file, which restride then flushes")
    parser.add_argument("--json", type=Path, help="also write the best times, in seconds, to this file")
    arguments = parser.parse_args()
    axes = arguments.axes or tuple(reversed(range(len(arguments.shape))))
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        src, dst = Path(folder, "in.npy"), Path(folder, "out.npy")
        write_input(src, arguments.shape)
        options = ["--axes", str(axes), "--memory", arguments.memory, "--threads", arguments.threads]
        permute = ["restride", "permute", str(src), str(dst), *options]
        commands = [["cp", str(src), str(dst)], permute]
        runs = [[run(command, dst, arguments.replace) for command in commands] for _ in range(arguments.repeats)]
        check_output(dst, arguments.shape, axes)
    copies, permutes = (sorted(pair[side][0] for pair in runs) for side in (0, 1))
    print("cp:      ", *(f"{seconds:.2f}" for seconds in copies), "seconds")
    print("restride:", *(f"{seconds:.2f}" for seconds in permutes), "seconds")
    print(f"{permutes[0] / copies[0]:.2f} times as long; peak {max(pair[1][1] for pair in runs) / 1024:.0f} MiB")
    if arguments.json:
        arguments.json.write_text(json.dumps({"cases": [{"seconds": {"copy": copies[0], "restride": permutes[0]}}]}))


if __name__ == "__main__":
    main()
