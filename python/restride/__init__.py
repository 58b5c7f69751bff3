"""Moves N-dimensional arrays between layouts at the speed of memory."""

from . import device
from ._native import __version__, copyto, get_num_threads, innermost_axes, permute, set_num_threads

__all__ = ["__version__", "copyto", "device", "get_num_threads", "innermost_axes", "permute", "set_num_threads"]
