"""Inputs for transforms, and the error of a result."""

import numpy as np


def noise(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=shape) + (1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else 0)).astype(dtype)


def error(found, wanted):
    assert found.shape == wanted.shape
    relative = float(np.linalg.norm((found - wanted).ravel()) / np.linalg.norm(wanted.ravel()))
    # `max` would pass over a NaN.
    return np.inf if np.isnan(relative) else relative


def scrambled(rng, a):
    """The same values with the axes in another order in memory, some reversed, and perhaps with gaps."""
    order, steps = rng.permutation(a.ndim), rng.choice([1, 1, 1, -1, 2], a.ndim)
    memory = np.zeros((np.array(a.shape) * abs(steps))[order], a.dtype).transpose(np.argsort(order))
    view = memory[tuple(slice(None, None, step) for step in steps)]
    view[...] = a
    return view
