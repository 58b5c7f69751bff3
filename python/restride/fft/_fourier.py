"""The transforms of `numpy.fft`."""

from typing import Any

from ._transform import Axes, Lengths, one_length, transform


def fft(a: object, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the discrete Fourier transform along one axis."""
    return transform("fft", a, one_length(n), [axis], norm, out, forward=True)


def ifft(a: object, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `fft`."""
    return transform("ifft", a, one_length(n), [axis], norm, out, forward=False)


def rfft(a: object, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the first `n // 2 + 1` points of the transform of real elements."""
    return transform("rfft", a, one_length(n), [axis], norm, out, forward=True, real=True)


def irfft(a: object, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `rfft`: `n` real points, by default `2 * (m - 1)` for `m` given."""
    return transform("irfft", a, one_length(n), [axis], norm, out, forward=False, real=True)


def hfft(a: object, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the real transform, of `n` points, of a Hermitian signal of which `a` is the first half."""
    return transform("hfft", a, one_length(n), [axis], norm, out, forward=False, real=True, flipped=True)


def ihfft(a: object, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `hfft`."""
    return transform("ihfft", a, one_length(n), [axis], norm, out, forward=True, real=True, flipped=True)


def fft2(a: object, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None, out: Any = None) -> Any:
    """Return the discrete Fourier transform along two axes."""
    return transform("fft2", a, s, axes, norm, out, forward=True)


def fftn(a: object, s: Lengths = None, axes: Axes = None, norm: str | None = None, out: Any = None) -> Any:
    """Return the discrete Fourier transform along several axes, by default all."""
    return transform("fftn", a, s, axes, norm, out, forward=True)


def ifft2(a: object, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `fft2`."""
    return transform("ifft2", a, s, axes, norm, out, forward=False)


def ifftn(a: object, s: Lengths = None, axes: Axes = None, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `fftn`."""
    return transform("ifftn", a, s, axes, norm, out, forward=False)


def rfft2(a: object, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None, out: Any = None) -> Any:
    """Return the transform of real elements along two axes, of which the last is halved."""
    return transform("rfft2", a, s, axes, norm, out, forward=True, real=True)


def rfftn(a: object, s: Lengths = None, axes: Axes = None, norm: str | None = None, out: Any = None) -> Any:
    """Return the transform of real elements along several axes, by default all, of which the last is halved."""
    return transform("rfftn", a, s, axes, norm, out, forward=True, real=True)


def irfft2(a: object, s: Lengths = None, axes: Axes = (-2, -1), norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `rfft2`."""
    return transform("irfft2", a, s, axes, norm, out, forward=False, real=True)


def irfftn(a: object, s: Lengths = None, axes: Axes = None, norm: str | None = None, out: Any = None) -> Any:
    """Return the inverse of `rfftn`."""
    return transform("irfftn", a, s, axes, norm, out, forward=False, real=True)
