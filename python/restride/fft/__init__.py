"""A drop-in for `numpy.fft`, with the cosine and sine transforms of `scipy.fft`, and a backend for that.

Arrays may have any strides, and `out` may be the input. `n` and `s` crop or pad with zeros. Single precision stays
single, 16-bit floats run in it, and integers run in double. Repeated axes are refused.

>>> restride.fft.rfft([1, 2, 1, 0])
array([4.+0.j, 0.-2.j, 0.+0.j])
"""

from ._backend import dispatch as _dispatch
from ._cosines import dct, dctn, dst, dstn, idct, idctn, idst, idstn
from ._fourier import fft, fft2, fftn, hfft, ifft, ifft2, ifftn, ihfft, irfft, irfft2, irfftn, rfft, rfft2, rfftn
from ._shifts import fftfreq, fftshift, ifftshift, rfftfreq

__ua_domain__ = "numpy.scipy.fft"
__ua_function__ = _dispatch

__all__ = [
    "dct", "dctn", "dst", "dstn", "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "idct", "idctn", "idst",
    "idstn", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq",
    "rfftn",
]  # fmt: skip
