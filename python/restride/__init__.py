"""Moves N-dimensional arrays between layouts at the speed of memory."""

from . import device, dist, fft
from ._native import (
    CopyPlan,
    Layout,
    __version__,
    copyto,
    get_num_threads,
    innermost_axes,
    pack,
    permute,
    permute_inplace,
    reduce_ranks,
    set_num_threads,
    unpack,
)

__all__ = [
    "CopyPlan",
    "Layout",
    "__version__",
    "copyto",
    "device",
    "dist",
    "fft",
    "get_num_threads",
    "innermost_axes",
    "pack",
    "permute",
    "permute_inplace",
    "reduce_ranks",
    "set_num_threads",
    "unpack",
]
