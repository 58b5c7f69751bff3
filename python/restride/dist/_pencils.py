"""The three pencils of a 3-D array, and the six transposes among them."""

from collections.abc import Sequence

from .._native import PencilBoxes
from ._array import Array
from ._calls import collective, expect
from ._comm import Comm
from ._distribution import Distribution

X, Y, Z = range(3)


class Pencils:
    """Three distributions of a shape (Z, Y, X) over a grid (a, b), each with one axis whole. Collective.

    `x`, `y` and `z` have the grids (a, b, 1), (a, 1, b) and (1, a, b). If `contiguous`, each stores its whole axis
    fastest, as ZYX, XZY and YXZ; otherwise all are ZYX. Every transpose is collective, and takes arrays with halos and
    components too.

    >>> def turn(comm):
    ...     p = dist.Pencils(comm, (8, 6, 10), (2, 2))
    ...     x, y, z = p.x.zeros("f4"), p.y.zeros("f4"), p.z.zeros("f4")
    ...     p.z_to_x(p.y_to_z(p.x_to_y(x, out=y), out=z), out=x)
    ...     return [u.local.shape for u in (p.y_to_x(y), p.z_to_y(z), p.x_to_z(x))]
    >>> dist.run(4, turn)[0]
    [(4, 3, 10), (4, 6, 5), (8, 3, 5)]
    """

    @collective
    def __init__(
        self, comm: Comm, shape: Sequence[int], grid: Sequence[int] | None = None, *, contiguous: bool = True
    ) -> None:
        expect(comm, Comm, "comm")
        self._native = PencilBoxes(comm._ranks, shape, grid, bool(contiguous))
        self._ranks = comm._ranks
        self._pencils = [Distribution._over(comm, boxes) for boxes in self._native.pencils()]

    @property
    def x(self) -> Distribution:
        """The pencil in which X, the last axis, is whole."""
        return self._pencils[X]

    @property
    def y(self) -> Distribution:
        """The pencil in which Y is whole."""
        return self._pencils[Y]

    @property
    def z(self) -> Distribution:
        """The pencil in which Z, the first axis, is whole."""
        return self._pencils[Z]

    def __repr__(self) -> str:
        return f"<restride.dist.Pencils whose Y pencil has {self.y._boxes}>"

    @collective
    def x_to_y(self, u: Array, out: Array | None = None) -> Array:
        """Return an array of the X pencil in the Y pencil."""
        return self._transpose(X, Y, u, out)

    @collective
    def y_to_x(self, u: Array, out: Array | None = None) -> Array:
        """Return an array of the Y pencil in the X pencil."""
        return self._transpose(Y, X, u, out)

    @collective
    def y_to_z(self, u: Array, out: Array | None = None) -> Array:
        """Return an array of the Y pencil in the Z pencil."""
        return self._transpose(Y, Z, u, out)

    @collective
    def z_to_y(self, u: Array, out: Array | None = None) -> Array:
        """Return an array of the Z pencil in the Y pencil."""
        return self._transpose(Z, Y, u, out)

    @collective
    def x_to_z(self, u: Array, out: Array | None = None) -> Array:
        """Return an array of the X pencil in the Z pencil."""
        return self._transpose(X, Z, u, out)

    @collective
    def z_to_x(self, u: Array, out: Array | None = None) -> Array:
        """Return an array of the Z pencil in the X pencil."""
        return self._transpose(Z, X, u, out)

    def _transpose(self, start: int, end: int, u: Array, out: Array | None) -> Array:
        expect(u, Array, "u")
        result = self._pencils[end].zeros(u.dtype, u.components, device=u.device) if out is None else out
        return Array._filled(
            result, u.dtype, lambda dst: self._native.transpose((start, end), u._boxes, u._padded, result._boxes, dst)
        )
