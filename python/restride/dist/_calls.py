"""What all collective calls share: telling the other ranks of a refusal, and taking arrays as users give them."""

import functools
import pickle
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .._arrays import NdArray, Shape, native, write_as
from .._native import Ranks, host_array, shared_array

P = ParamSpec("P")
R = TypeVar("R")


def collective(call: Callable[P, R]) -> Callable[P, R]:
    """Makes an exception on this rank alone, even from a wrong keyword, an error on all, who would otherwise wait."""
    name = call.__qualname__.removesuffix(".__init__").rpartition(".")[2]

    @functools.wraps(call)
    def on_all_ranks(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return call(*args, **kwargs)
        except Exception as cause:
            held = (getattr(given, "_ranks", None) for given in (*args, *kwargs.values()))
            ranks = next((ranks for ranks in held if isinstance(ranks, Ranks)), None)
            if ranks is not None and not hasattr(cause, "_is_on_all_ranks"):
                ranks.refuse(name, cause)
            raise

    return on_all_ranks


def expect(given: object, kind: type, name: str) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"{name} must be a dist.{kind.__name__}, not {type(given).__name__}")


def as_source(given: object, call: str) -> tuple[NdArray, np.dtype[Any]]:
    """An argument in this machine's byte order, so that ranks need not agree on theirs, and its own type."""
    array = host_array(given, call)
    return array if array.dtype.isnative else array.astype(native(array.dtype)), array.dtype


def announce(ranks: Ranks, call: str, root: int, given: object) -> tuple[NdArray | None, np.dtype[Any], Shape]:
    """Collective. Like `as_source`, for an array that only the root needs, and with its shape."""
    if given is None:
        if ranks.rank == root:
            raise ValueError("the root needs an array, but has None")
        dtype, shape = pickle.loads(ranks.announce(call, root, b""))
        return None, dtype, shape
    array, dtype = as_source(given, call)
    ranks.announce(call, root, pickle.dumps((dtype, array.shape)))
    return array, dtype, array.shape


def fill(
    out: Any, shape: Shape, dtype: np.dtype[Any], write: Callable[[NdArray], object], *, travels: bool = True
) -> Any:
    """Has `write` fill `out` or a new array. It writes `dtype`, in this machine's byte order if it `travels`."""
    result = np.empty(shape, dtype) if out is None else shared_array(out, "out")
    write_as(native(dtype) if travels else dtype, result, write)
    return result if out is None else out
