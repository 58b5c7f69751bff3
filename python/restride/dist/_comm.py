"""Communicators and their collectives."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import NdArray, Shape, native
from .._native import Ranks
from ._calls import announce, as_source, collective, fill


class Comm:
    """One rank's handle on a group of ranks. `dist.run` passes one, and `Comm(MPI.COMM_WORLD)` wraps mpi4py's.

    Making one is collective, and so is every method. Arrays may have any strides. An `out` is filled and returned, and
    may be the input. Folds run from left to right in rank order, so they give the same bits on every rank and
    transport; `op` is "sum", "product", "min", "max", "and", "or" or "xor".

    >>> def work(comm):
    ...     own = numpy.array([1, 2]) + 10 * comm.rank
    ...     comm.barrier()
    ...     assert comm.split(comm.rank).size == 1
    ...     folds = comm.all_reduce(own), comm.reduce(own, "max"), comm.reduce_scatter(own)
    ...     from_root = comm.broadcast(own, root=1), comm.scatter(own, root=1)
    ...     stacks = comm.gather(own[0]), comm.all_gather(own[1]), comm.all_to_all(own)
    ...     rows, counts = comm.all_to_all_v(own, [2, 0])
    ...     return folds, from_root, stacks, (rows, counts)
    >>> for results in dist.run(2, work)[0]:
    ...     print(*results)
    [12 14] [11 12] 12
    [11 12] 11
    [ 1 11] [ 2 12] [ 1 11]
    [ 1  2 11 12] [2 2]
    """

    def __init__(self, comm: object) -> None:
        self._ranks = comm if isinstance(comm, Ranks) else Ranks.from_mpi4py(comm)

    @property
    def rank(self) -> int:
        """This rank's number, from zero."""
        return self._ranks.rank

    @property
    def size(self) -> int:
        """The number of ranks."""
        return self._ranks.size

    def __repr__(self) -> str:
        return f"<restride.dist.Comm, rank {self.rank} of {self.size}>"

    @collective
    def barrier(self) -> None:
        """Return once every rank has called it."""
        self._ranks.barrier()

    @collective
    def split(self, color: int | None, key: int = 0) -> "Comm | None":
        """Return a communicator of the ranks with this `color`, in order of `key` and then of rank. None gives None."""
        ranks = self._ranks.split(None if color is None else operator.index(color), operator.index(key))
        return None if ranks is None else Comm(ranks)

    @collective
    def all_reduce(self, a: object, op: str = "sum", *, out: Any = None) -> Any:
        """Return the fold of every rank's `a`."""
        src, dtype = as_source(a, "all_reduce")
        return self._run("all_reduce", src, out, src.shape, dtype, op=op)

    @collective
    def reduce(self, a: object, op: str = "sum", *, root: int = 0, out: Any = None) -> Any:
        """Return the fold of every rank's `a` on the root, and None elsewhere, where `out` is not used."""
        src, dtype = as_source(a, "reduce")
        return self._run("reduce", src, out, src.shape if self.rank == root else None, dtype, op=op, root=root)

    @collective
    def reduce_scatter(self, a: object, op: str = "sum", *, out: Any = None) -> Any:
        """Return the fold of every rank's `a[r]` on rank `r`. `a` has the shape `(size, ...)`."""
        src, dtype = as_source(a, "reduce_scatter")
        return self._run("reduce_scatter", src, out, src.shape[1:], dtype, op=op)

    @collective
    def broadcast(self, a: object, root: int = 0, *, out: Any = None) -> Any:
        """Return a copy of the root's `a`. Elsewhere `a` is None, or has the same shape and type."""
        src, dtype, shape = announce(self._ranks, "broadcast", root, a)
        return self._run("broadcast", src, out, shape, dtype, root=root)

    @collective
    def scatter(self, a: object, root: int = 0, *, out: Any = None) -> Any:
        """Return the root's `a[r]` on rank `r`. Elsewhere `a` is None, or has the same shape and type."""
        src, dtype, shape = announce(self._ranks, "scatter", root, a)
        if shape[:1] != (self.size,):
            raise ValueError(f"the first axis needs an entry for each of {self.size} ranks, but the shape is {shape}")
        return self._run("scatter", src, out, shape[1:], dtype, root=root)

    @collective
    def gather(self, a: object, root: int = 0, *, out: Any = None) -> Any:
        """Return every rank's `a`, stacked along a new first axis, on the root, and None elsewhere."""
        src, dtype = as_source(a, "gather")
        return self._run("gather", src, out, (self.size, *src.shape) if self.rank == root else None, dtype, root=root)

    @collective
    def all_gather(self, a: object, *, out: Any = None) -> Any:
        """Return every rank's `a`, stacked along a new first axis."""
        src, dtype = as_source(a, "all_gather")
        return self._run("all_gather", src, out, (self.size, *src.shape), dtype)

    @collective
    def all_to_all(self, a: object, *, out: Any = None) -> Any:
        """Return every rank's `a[r]`, stacked, on rank `r`. `a` has the shape `(size, ...)`."""
        src, dtype = as_source(a, "all_to_all")
        return self._run("all_to_all", src, out, src.shape, dtype)

    @collective
    def all_to_all_v(
        self, a: object, counts: Sequence[int] | NdArray, *, out: Any = None
    ) -> tuple[Any, NDArray[np.intp]]:
        """Send the first `counts[0]` rows of `a` to rank 0, the next `counts[1]` to rank 1, and so on.

        Return the rows that arrive, in rank order, and how many came from each rank. An `out` has exactly those rows.
        """
        src, dtype = as_source(a, "all_to_all_v")
        if out is None:
            rows, received = self._ranks.all_to_all_v(src, counts, None)
            return rows if dtype == native(dtype) else rows.astype(dtype), np.array(received, np.intp)
        received = []
        fill(out, (), dtype, lambda dst: received.extend(self._ranks.all_to_all_v(src, counts, dst)[1]))
        return out, np.array(received, np.intp)

    def _run(
        self,
        call: str,
        src: NdArray | None,
        out: Any,
        shape: Shape | None,
        dtype: np.dtype[Any],
        op: str = "sum",
        root: int = 0,
    ) -> Any:
        """`shape` is the result's, or None on a rank that gets none."""
        if shape is None:
            return self._ranks.collective(call, op, root, src, None)
        return fill(out, shape, dtype, lambda dst: self._ranks.collective(call, op, root, src, dst))
