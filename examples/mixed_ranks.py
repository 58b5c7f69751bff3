"""The Python half of an MPI program whose other ranks run `crates/restride/examples/mixed_ranks.rs`.

mpirun -n 1 target/debug/examples/mixed_ranks : -n 2 python examples/mixed_ranks.py
"""

import sys

import numpy as np
from mpi4py import MPI

from restride import dist


def work(comm: dist.Comm) -> str:
    table = (100 * comm.rank + 10 * np.arange(comm.size)[:, None] + np.arange(2)).astype(np.int32)
    rows = dist.Distribution(comm, table.shape)
    received: list[object] = []
    for root in range(comm.size):
        on_root = table if comm.rank == root else None
        for part in comm.broadcast(on_root, root), comm.scatter(on_root, root), rows.scatter(on_root, root).local:
            received.extend(part.flat)
        learnt = comm.broadcast(on_root, root)
        received.append("x".join(map(str, (*learnt.shape, learnt.itemsize))))
    return " ".join(map(str, received))


if __name__ == "__main__":
    world = dist.Comm(MPI.COMM_WORLD)
    # One write, so that the lines of two ranks cannot mix.
    sys.stdout.write(f"rank {world.rank}: {work(world)}\n")
