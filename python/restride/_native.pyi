from collections.abc import Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["__version__", "copyto", "get_num_threads", "innermost_axes", "permute", "set_num_threads"]

class _Tensor(Protocol):
    def __dlpack__(self) -> Any: ...

_Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]
_Order: TypeAlias = Literal["C", "F", "c", "f"]
_Scalar = TypeVar("_Scalar", bound=np.generic)
_Out = TypeVar("_Out", bound=_Tensor)

__version__: str

@overload
def permute(
    a: NDArray[_Scalar], axes: _Axes | None = None, *, out: None = None, order: _Order = "C"
) -> NDArray[_Scalar]: ...
@overload
def permute(
    a: ArrayLike | _Tensor, axes: _Axes | None = None, *, out: None = None, order: _Order = "C"
) -> NDArray[Any]: ...
@overload
def permute(a: ArrayLike | _Tensor, axes: _Axes | None = None, *, out: _Out, order: _Order = "C") -> _Out: ...
def copyto(dst: _Tensor, src: ArrayLike | _Tensor) -> None: ...
def innermost_axes(ndim: int, axes: _Axes, order: _Order = "C") -> tuple[tuple[int, ...], tuple[int, ...]]: ...
def set_num_threads(n: int) -> None: ...
def get_num_threads() -> int: ...
