"""`restride.fft` as a backend of `scipy.fft`."""

import numpy as np
import pytest
import scipy.fft

import restride as rs
from conftest import python
from signals import error, noise, scrambled


@pytest.fixture(autouse=True)
def restore_the_global_backend():
    yield
    scipy.fft.set_global_backend("scipy", try_last=True)


@pytest.mark.parametrize(
    "name", ["fftn", "ifftn", "rfftn", "irfftn", "hfftn", "ihfftn", "dctn", "idctn", "dstn", "idstn"]
)
def test_random_calls(name, monkeypatch):
    monkeypatch.delattr("restride.fft._backend.by_scipy")
    rng, call = np.random.default_rng(len(name)), getattr(scipy.fft, name)
    for _ in range(150):
        shape = rng.integers(2, 14, rng.integers(1, 5))
        axes = (rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)] - len(shape) * rng.integers(2)).tolist()
        dtypes = ["f4", "f8", ">f8", "i2", "f2"] + ([] if name in ("rfftn", "ihfftn") else ["c8", "c16", "c16"])
        a = scrambled(rng, (noise(shape, "c16") * 9).view(float)[..., ::2].astype(dtype := rng.choice(dtypes)))
        if a.dtype.kind == "c":
            a += noise(shape, dtype)
        options = {"axes": axes, "norm": rng.choice(["backward", "ortho", "forward"])}
        options |= {"s": rng.integers(2, 18, len(axes)).tolist()} if rng.random() < 0.5 else {}
        if "f" not in name:
            # SciPy ignores `orthogonalize` for complex elements.
            weighted = None if a.dtype.kind == "c" else rng.choice([None, True, False])
            options |= {"type": rng.integers(1, 5), "orthogonalize": weighted}
        wanted, before = call(a, **options), a.copy()
        with scipy.fft.set_backend(rs.fft, only=True):
            found = call(a, **options)
        assert found.dtype == wanted.dtype.newbyteorder("=") and found.flags.c_contiguous
        assert error(found, wanted) < 20 * np.finfo(wanted.dtype).eps, (shape, options)
        assert np.array_equal(a, before)


@pytest.mark.parametrize("is_global", [False, True])
def test_what_it_does_not_take_is_left_to_scipy(is_global):
    a = noise((5, 8), "f8")
    calls = [
        lambda: scipy.fft.fft(x=a, n=6, workers=2),
        lambda: scipy.fft.hfft2(a),
        lambda: scipy.fft.idst(a, 3, 7, 0),
        lambda: scipy.fft.irfft2(np.ones((1, 4, 3))),
        lambda: scipy.fft.irfftn(a[:, :1]),
        lambda: scipy.fft.fftn(a, axes=()),
        lambda: scipy.fft.fftn(a, None, reversed(range(2))),
        lambda: scipy.fft.irfftn(a[:1], None, reversed(range(2))),
        lambda: scipy.fft.fft(a.astype("g")),
        lambda: scipy.fft.dct(a.astype("g")),
        lambda: scipy.fft.fht(a, 0.1, 0.0),
    ]
    expected = [call() for call in calls]
    if is_global:
        scipy.fft.set_global_backend(rs.fft)
    for call, wanted in zip(calls, expected, strict=True):
        if is_global:
            found = call()
        else:
            with scipy.fft.set_backend(rs.fft):
                found = call()
        assert found.dtype == wanted.dtype and error(found, wanted) < 1e-14


@pytest.mark.parametrize("call", [scipy.fft.fft, scipy.fft.irfftn, scipy.fft.dct])
def test_workers_are_checked_and_foreign_arrays_are_declined(call):
    class OnAGpu:
        def __array__(self, *_, **__):
            raise TypeError("implicit conversion is not allowed")

    assert rs.fft.__ua_function__(call, (OnAGpu(),), {}) is NotImplemented
    with scipy.fft.set_backend(rs.fft, only=True):
        assert np.array_equal(call(np.ones(4), workers=-1), call(np.ones(4)))
        for workers in 0, -100_000:
            with pytest.raises(ValueError, match=f"workers .* not {workers}"):
                call(np.ones(4), workers=workers)


def test_one_worker_starts_no_thread():
    source = """
        import os, numpy as np, restride as rs, scipy.fft
        scipy.fft.set_global_backend(rs.fft)
        a, before = np.ones((1000, 1000), "i4"), len(os.listdir("/proc/self/task"))
        scipy.fft.fft2(a, workers=1), scipy.fft.rfft(a, None, 0, None, False, 1)
        scipy.fft.dctn(a, workers=-os.cpu_count()), rs.fft.dst(a, workers=1)
        print(len(os.listdir("/proc/self/task")) - before)
        scipy.fft.fft2(a, workers=2)
        print(len(os.listdir("/proc/self/task")) > before, rs.get_num_threads())
    """
    assert python(source, RESTRIDE_NUM_THREADS="3").split() == ["0", "True", "3"]
