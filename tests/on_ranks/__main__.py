import sys
from pathlib import Path

from mpi4py import MPI

from on_ranks import CHECKS
from restride import dist

comm = dist.Comm(MPI.COMM_WORLD)
# A message of the program's own is not taken for one of the library's.
own_message = MPI.COMM_WORLD.isend("mine", (comm.rank + 1) % comm.size)
for check in CHECKS.values():
    check(comm, Path(sys.argv[1]))
assert MPI.COMM_WORLD.recv() == "mine"
own_message.wait()
passed = comm.all_reduce(len(CHECKS))
if comm.rank == 0:
    print(passed)
