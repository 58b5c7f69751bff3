"""Times `restride.permute` beside a plain copy and its peers, on the same NumPy arrays, and checks every answer.

    python benchmarks/permute.py large|awkward|cached|tiny|sweep|CASES.json [--threads N] [--peers numpy,ducc0,...]

It builds the compiled peers with Cargo. `docs/benchmarks.md` gives the method.
"""

import argparse
import ctypes

import numpy as np

import restride
from cases import Case
from report import Times, add_arguments, run_cases, slices_of
from timing import Array, Call, best_times, build_peers, job_for, plain_copies

PEERS = ["numpy", "ducc0", "strided-perm", "hptt"]


def random_source(case: Case) -> tuple[Array, Array]:
    """The array that a case slices, and the slice."""
    dtype = np.dtype(case.get("dtype", "float32"))
    within, corner, steps = slices_of(case)
    whole = np.empty(within, dtype)
    octets = whole.reshape(-1).view(np.uint8)
    octets[:] = np.random.PCG64(0).random_raw(octets.size // 8 + 1).view(np.uint8)[: octets.size]
    if dtype.kind in "fc":
        # HPTT multiplies by one, which is slow on subnormal numbers and may change NaNs.
        top = octets[whole.real.itemsize - 1 :: whole.real.itemsize]
        top &= 0x9F
        top |= 0x20
    return whole, whole[corner][steps]


def peer_calls(peers: list[str], library: ctypes.CDLL, a: Array, axes: list[int], out: Array) -> dict[str, Call]:
    """The peers that take this case."""
    threads, turned = restride.get_num_threads(), a.transpose(axes)
    job = job_for(turned, out, threads)
    calls: dict[str, Call] = {}
    if "numpy" in peers:
        calls["numpy"] = lambda: np.copyto(out, a.transpose(axes))
    if "ducc0" in peers and a.itemsize >= 4 and a.dtype.kind != "V":
        import ducc0

        calls["ducc0"] = lambda: ducc0.misc.transpose(turned, out, threads)
    if "strided-perm" in peers and library.strided_perm(job) & 0xFF:
        calls["strided-perm"] = lambda: library.strided_perm(job)
    if "hptt" in peers and a.dtype.kind == "f" and library.hptt(job) & 0xFF:
        calls["hptt"] = lambda: library.hptt(job)
    return calls


def measure(case: Case, peers: list[str], library: ctypes.CDLL, repeats: int) -> Times:
    whole, a = random_source(case)
    axes = case["axes"]
    axes_tuple = tuple(axes)
    expected = np.ascontiguousarray(a.transpose(axes))
    out = np.empty_like(expected)
    calls: dict[str, Call] = {"restride": lambda: restride.permute(a, axes_tuple, out=out)}
    calls |= peer_calls(peers, library, a, axes, out)
    for name, call in calls.items():
        out.view(np.uint8).fill(0)
        call()
        if not np.array_equal(out.reshape(-1).view(np.uint8), expected.reshape(-1).view(np.uint8)):
            raise SystemExit(f"{name} gives a wrong result for {case}")
    return best_times(plain_copies(library, whole.reshape(-1)[: a.size], out), calls, repeats, out.nbytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--threads", type=int, default=restride.get_num_threads())
    parser.add_argument("--peers", default="numpy,ducc0,strided-perm", help=f"some of {','.join(PEERS)}")
    arguments = parser.parse_args()
    peers = arguments.peers.lower().replace(",", " ").split()
    if unknown := set(peers) - set(PEERS):
        parser.error(f"unknown peers: {', '.join(unknown)}")
    restride.set_num_threads(arguments.threads)
    library, setting = build_peers(peers), f"threads: {arguments.threads}"
    run_cases(arguments, setting, ["restride", *peers], lambda case: measure(case, peers, library, arguments.repeats))


if __name__ == "__main__":
    main()
