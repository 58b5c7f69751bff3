"""Heat spreads from a hot plane through a periodic box, on four in-process ranks or on those of mpirun.

python heat.py
mpirun -n 4 python -m mpi4py heat.py --mpi
"""

import sys

from restride import dist


def simulate(comm: dist.Comm) -> None:
    grid = dist.Distribution(comm, (24, 20, 16), halo=1)
    heat = grid.zeros(float)
    if grid.box[0].start == 0:
        heat.local[:1] = 1
    for _ in range(50):
        heat.fill_halo()
        p, inner = heat.padded, slice(1, -1)
        around = sum(
            p[at, inner, inner] + p[inner, at, inner] + p[inner, inner, at] for at in (slice(-2), slice(2, None))
        )
        heat.local += (around - 6 * heat.local) / 8
    total, hottest = heat.sum(exact=True), heat.max()
    if comm.rank == 0:
        print(f"total {total:.9f}, hottest {hottest:.9f}")


if "--mpi" in sys.argv:
    from mpi4py import MPI

    simulate(dist.Comm(MPI.COMM_WORLD))
else:
    dist.run(4, simulate)
