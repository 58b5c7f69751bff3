"""Test arrays, and comparison bit for bit."""

import math

import numpy as np

RECORD = np.dtype([("id", ">u2"), ("position", "<f4", (3,)), ("inner", [("tag", "S3"), ("when", "M8[s]")])])
DTYPES = ["?", "i1", "u2", "f2", ">i4", "f4", ">f8", "c8", "c16", "g", "S3", "S6", "U5", "V7", "M8[ns]", RECORD]


def random_array(shape, dtype, seed=0):
    dtype = np.dtype(dtype)
    octets = bytearray(np.random.default_rng(seed).bytes(math.prod(shape) * dtype.itemsize))
    return np.frombuffer(octets, dtype).reshape(shape)


def assert_same(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    opaque = f"V{expected.itemsize}"
    assert found.view(opaque).tobytes() == expected.view(opaque).tobytes()


def random_view(rng, shape, dtype, seed):
    """A sliced, reversed and permuted view of `shape`, as a function, and an array to take it from."""
    order = rng.permutation(len(shape))
    plain = rng.random() < 0.5
    steps = [1 if plain else rng.choice([1, 1, 1, 1, -1, 2]) for _ in shape]
    margins = [0 if plain or len(shape) > 6 else rng.choice([0, 0, 1, 4]) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) + margins[axis] for axis in order]
    crop = tuple(slice(margin, None) for margin in margins)
    walk = tuple(slice(None, None, int(step)) for step in steps)
    return lambda whole: whole.transpose(np.argsort(order).tolist())[crop][walk], random_array(stored, dtype, seed)
