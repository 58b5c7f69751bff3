"""Results in arrays as users give them, which may be in either byte order."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

NdArray = NDArray[Any]
Shape = tuple[int, ...]


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in this machine's byte order. Records stay as they are."""
    return dtype if dtype.isnative or dtype.fields else dtype.newbyteorder()


def swap_bytes(array: NdArray) -> None:
    # NumPy crashes on more than 32 axes, of which only axes of 0 or 1 can be so many.
    if array.size:
        array.squeeze().byteswap(inplace=True)


def viewed_as(dtype: np.dtype[Any], out: NdArray) -> NdArray:
    """`out`, or if it has the other byte order a view of it, whose bytes must be swapped afterwards."""
    if out.dtype == dtype:
        return out
    if isinstance(out, np.ndarray) and out.dtype.newbyteorder() == dtype and not dtype.fields:
        return out.view(dtype)
    raise TypeError(f"the result has dtype {dtype}, but out has {out.dtype}")


def write_as(dtype: np.dtype[Any], out: NdArray, write: Callable[[NdArray], object], part: Any = ...) -> None:
    """Has `write` put elements of `dtype` into a `part` of `out`, which may have the other byte order."""
    view = viewed_as(dtype, out)
    write(view)
    if view is not out:
        swap_bytes(out[part])
