"""DLPack on the host, with NumPy as the producer, and what can be said of devices without one."""

import ctypes
import sys

import numpy as np
import pytest

import restride as rs
from arrays import assert_same, random_array


class Tensor:
    """Offers DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class LegacyTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class CopyingTensor(Tensor):
    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options, copy=True)


@pytest.mark.parametrize("kind", [Tensor, LegacyTensor])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "i4", "f4", "u8", "f8", "c8", "c16"])
def test_tensors_are_read_written_and_given_back(kind, dtype):
    a, out = random_array((5, 14), dtype)[::-1, ::2], np.zeros((7, 5), dtype, order="F")
    references = sys.getrefcount(a), sys.getrefcount(out)
    tensor = kind(out)
    assert rs.permute(kind(a), out=tensor) is tensor
    assert_same(out, a.T)
    del tensor
    assert (sys.getrefcount(a), sys.getrefcount(out)) == references


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalar_and_empty_tensors(shape):
    a = random_array(shape, "f4")
    assert_same(rs.permute(Tensor(a)), a.T)


@pytest.mark.parametrize("out", [Tensor(np.broadcast_to(np.zeros(2), 2)), CopyingTensor(np.zeros(2))])
def test_a_write_that_would_not_reach_the_tensor_is_refused(out):
    with pytest.raises(ValueError, match="read-only"):
        rs.copyto(out, np.ones(2))


def test_a_source_that_cannot_be_lent_is_converted_if_it_offers_that():
    class Convertible(Tensor):
        def __array__(self, dtype=None, copy=None):
            return self.array

    dates = random_array((2, 3), "M8[s]")
    assert_same(rs.permute(Convertible(dates)), dates.T)
    with pytest.raises(BufferError):
        rs.permute(Tensor(dates))


def test_a_negative_stride_that_was_divided_as_unsigned_as_cupy_does():
    class Reversed(Tensor):
        def __dlpack__(self, **options):
            capsule = self.array.__dlpack__()
            signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            strides = ctypes.POINTER(ctypes.c_int64).from_address(tensor + 32)
            assert strides[0] == -1
            strides[0] = (2**64 - 4) // 4
            return capsule

    assert rs.permute(Reversed(np.arange(3, dtype="i4")[::-1])).tolist() == [2, 1, 0]


def test_unknown_devices_are_refused():
    class OnMetal(Tensor):
        def __dlpack_device__(self):
            return (8, 0)

    with pytest.raises(TypeError, match="device type 8"):
        rs.permute(OnMetal(np.zeros(2)))
    with pytest.raises(ValueError, match='unknown device "tpu:0"'):
        rs.device.open("tpu:0")
    with pytest.raises((RuntimeError, ValueError), match="cannot open cuda:99"):
        rs.device.open(" CUDA:99")
