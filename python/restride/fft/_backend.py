"""Answers the calls of `scipy.fft`. What it does not take goes on to SciPy's own code."""

import re
from typing import Any

import numpy as np

from . import _cosines
from ._transform import one_length, transform

FOURIER = re.compile(r"(i?)([rh]?)fft([2n]?)")


def dispatch(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name, x = method.__name__, np.asarray(args[0] if args else kwargs.get("x"))
    if x.dtype.char not in "?bhilqBHILQefdFD" or kwargs.get("plan") is not None:
        return NotImplemented
    if re.fullmatch(r"i?d[cs]tn?", name):
        return getattr(_cosines, name)(*args, **kwargs)
    if not (parts := FOURIER.fullmatch(name)):
        return NotImplemented
    inverse, family, several = parts.groups()
    names = ("x", "s", "axes", "norm") if several else ("x", "n", "axis", "norm")
    given = dict(zip(names, args, strict=False)) | kwargs
    if several:
        lengths, axes = given.get("s"), given.get("axes", (-2, -1) if several == "2" else None)
    else:
        lengths, axes = one_length(given.get("n")), [given.get("axis", -1)]
    way: dict[str, Any] = {"forward": bool(inverse) == (family == "h"), "real": bool(family), "flipped": family == "h"}
    # SciPy has rules of its own for no axes, and for a half spectrum of one point.
    if np.size(x if axes is None else axes) == 0 or x.ndim == 0:
        return NotImplemented
    if family and not way["forward"] and several and lengths is None and 1 in x.shape:
        return NotImplemented
    return transform(name, x, lengths, axes, given.get("norm"), None, **way)
