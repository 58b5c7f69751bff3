"""The cosine and sine transforms of `scipy.fft`. They have one signature for one axis, and one for several."""

from typing import Any, Literal, Protocol

from ._transform import Axes, Lengths, one_length, transform, with_workers

DOC = """Return the {what} of `type` 1 to 4 along {where}, as `scipy.fft.{name}` does.

`workers` caps the threads, and `overwrite_x` has no effect. If `out` is given it is filled and returned.
"""


class OnOneAxis(Protocol):
    def __call__(
        self,
        x: object,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Any = None,
    ) -> Any: ...


class OnSeveralAxes(Protocol):
    def __call__(
        self,
        x: object,
        type: int = 2,
        s: Lengths = None,
        axes: Axes = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Any = None,
    ) -> Any: ...


def cosine_transform(
    name: str,
    x: object,
    type: int,
    s: Lengths,
    axes: Axes,
    norm: str | None,
    orthogonalize: bool | None,
    out: Any,
    order: Literal["C", "K"] = "K",
) -> Any:
    """`name` is that of any of SciPy's eight functions."""
    stem = name.removeprefix("i")[:3]
    if type not in (1, 2, 3, 4):
        raise ValueError(f"the type of a {stem.upper()} must be 1, 2, 3 or 4, not {type!r}")
    kind, forward = f"{stem}{int(type)}", not name.startswith("i")
    return transform(name, x, s, axes, norm, out, forward=forward, kind=kind, orthogonalize=orthogonalize, order=order)


def family(name: str, what: str) -> tuple[OnOneAxis, OnSeveralAxes]:
    def several(
        x: object,
        type: int = 2,
        s: Lengths = None,
        axes: Axes = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Any = None,
    ) -> Any:
        return with_workers(workers, lambda: cosine_transform(name, x, type, s, axes, norm, orthogonalize, out))

    def one(
        x: object,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        *,
        out: Any = None,
    ) -> Any:
        return several(x, type, one_length(n), [axis], norm, overwrite_x, workers, orthogonalize, out=out)

    for function, own_name, where in (one, name, "one axis"), (several, f"{name}n", "several axes, by default all"):
        function.__name__ = function.__qualname__ = own_name
        function.__doc__ = DOC.format(what=what, where=where, name=own_name)
    return one, several


dct, dctn = family("dct", "cosine transform")
idct, idctn = family("idct", "inverse cosine transform")
dst, dstn = family("dst", "sine transform")
idst, idstn = family("idst", "inverse sine transform")
