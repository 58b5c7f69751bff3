"""Answers the calls of `scipy.fft`. What it does not take goes on to SciPy's own code."""

import functools
import operator
import re
from typing import Any

import numpy as np

from ._cosines import cosine_transform
from ._transform import CORES, listed, one_length, transform, with_workers

NAMES = re.compile(r"(i?)(?:([rh]?)fft|d[cs]t)([2n]?)")


@functools.cache
def parse(name: str) -> tuple[bool, str | None, str, tuple[str, ...]] | None:
    """Whether it is an inverse, its family if it is a Fourier transform, the end of its name, and its parameters."""
    if not (parts := NAMES.fullmatch(name)):
        return None
    inverse, family, several = parts.groups()
    common = (*(("s", "axes") if several else ("n", "axis")), "norm", "overwrite_x", "workers")
    parameters = ("x", "type", *common, "orthogonalize", "out") if family is None else ("x", *common, "plan")
    return bool(inverse), family, several, parameters


def dispatch(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = method.__name__
    try:
        x = np.asarray(args[0] if args else kwargs.get("x", kwargs.get("a")))
    except (TypeError, RuntimeError):
        # An array on a GPU refuses to be converted. Another backend may take it, as it may take a plan.
        return NotImplemented
    if kwargs.get("plan") is not None:
        return NotImplemented
    if not (parsed := parse(name)) or x.dtype.char not in "?bhilqBHILQefdFD":
        return by_scipy(method, args, kwargs)

    inverse, family, several, parameters = parsed
    given = dict(zip(parameters, args, strict=False)) | kwargs
    if (workers := given.get("workers")) is not None:
        check_workers(operator.index(workers))
    if several:
        if given.get("axes") is not None:
            # They may be an iterator, which can be read only once.
            given["axes"] = listed(given["axes"])
        lengths, axes = given.get("s"), given.get("axes", (-2, -1) if several == "2" else None)
    else:
        lengths, axes = one_length(given.get("n")), [given.get("axis", -1)]
    norm = given.get("norm")
    if family is None:
        options = given.get("type", 2), lengths, axes, norm, given.get("orthogonalize"), given.get("out")
        return with_workers(workers, lambda: cosine_transform(name, x, *options, order="C"))

    forward, real, flipped = inverse == (family == "h"), bool(family), family == "h"
    # SciPy has rules of its own for no axes, and for a half spectrum of one point.
    is_empty = x.ndim == 0 or (x.size if axes is None else len(axes)) == 0
    is_halved = real and not forward and several and lengths is None
    if is_empty or (is_halved and x.shape[-1 if axes is None else axes[-1] % x.ndim] == 1):
        return by_scipy(method, (), given)
    return with_workers(
        workers,
        lambda: transform(name, x, lengths, axes, norm, None, forward=forward, real=real, flipped=flipped, order="C"),
    )


def check_workers(workers: int) -> None:
    if workers == 0 or workers < -CORES:
        raise ValueError(f"workers must be positive, or from -1 for all cores to -{CORES} for one, not {workers}")


def by_scipy(method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Declining would not do: `set_global_backend` replaces SciPy's own backend, and leaves nothing to try next."""
    import scipy.fft

    with scipy.fft.set_backend("scipy", only=True):
        return method(*args, **kwargs)
