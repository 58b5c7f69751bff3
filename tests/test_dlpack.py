"""DLPack on the host, with NumPy as the producer, and what can be said of devices without one."""

import ctypes
import sys

import numpy as np
import pytest

import restride as rs
from arrays import assert_same, random_array
from conftest import python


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


def address_in(capsule):
    """Of the `DLTensor` in a capsule from before DLPack 1.0."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")


class Altered(Tensor):
    """Overwrites one field of the `DLTensor`."""

    def __init__(self, array, offset, value):
        self.array, self.offset, self.value = array, offset, value

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__()
        ctypes.memmove(address_in(capsule) + self.offset, bytes(self.value), ctypes.sizeof(self.value))
        return capsule

    def __array__(self, dtype=None, copy=None):
        """As PyTorch's did for lazy zeros, this gives nonsense."""
        if self.offset:
            raise TypeError
        return np.full(self.array.shape, 99.0)


class Lazy(Tensor):
    """Like PyTorch's `z.conj().imag`, it has a flag that changes what its memory means."""

    def __init__(self, array, flag):
        self.array, self.is_neg, self.is_conj = array, lambda: flag == "neg", lambda: flag == "conj"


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
            strides = ctypes.POINTER(ctypes.c_int64).from_address(address_in(capsule) + 32)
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


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (Altered(np.ones(2), 0, ctypes.c_void_p()), r"shape \(2,\) but no memory"),
        (Altered(np.ones(()), 0, ctypes.c_void_p()), "no memory"),
        (Altered(np.ones(2), 16, ctypes.c_int32(-1)), "-1 axes"),
        (Altered(np.ones(2), 16, ctypes.c_int32(1 << 30)), "1073741824 axes"),
        (Altered(np.ones(2), 24, ctypes.c_void_p()), "must have a shape"),
        (Lazy(np.ones(2), "neg"), r"resolve_neg\(\)"),
        (Lazy(np.ones(2, complex), "conj"), r"resolve_conj\(\)"),
    ],
)
def test_a_tensor_whose_memory_does_not_hold_its_values_is_refused(tensor, cause):
    for call in rs.permute, rs.fft.fft, rs.permute_inplace, lambda a: rs.dot(a, 2), lambda dst: rs.copyto(dst, 5):
        with pytest.raises(BufferError, match=cause):
            call(tensor)
    assert (tensor.array == 1).all()


def test_an_empty_tensor_needs_no_memory_and_an_unset_flag_does_no_harm():
    assert rs.permute(Altered(np.ones((0, 3)), 0, ctypes.c_void_p())).shape == (3, 0)
    assert rs.permute(Lazy(np.arange(2), None)).tolist() == [0, 1]


def test_a_tensor_that_is_fetched_from_another_kind_of_device_gives_a_warning():
    class OnRocm(Tensor):
        def __dlpack_device__(self):
            return (10, 0)

        def __array__(self, dtype=None, copy=None):
            return self.array

    with pytest.warns(UserWarning, match="gathered into the host's memory") as caught:
        assert rs.fft.fft(OnRocm(np.ones(2))).tolist() == [2, 0]
    assert caught[0].filename == __file__


def test_jax_arrays_give_a_warning_as_destinations_and_when_they_are_gathered():
    source = """
        import jax, numpy as np, pytest, warnings, restride as rs
        warnings.simplefilter("error")
        a = np.arange(64, dtype="f4").reshape(8, 8)
        assert np.array_equal(rs.permute(jax.numpy.array(a)), a.T)
        for write in rs.copyto, lambda out, a: rs.matmul(a, a, out=out), lambda out, a: rs.fft.dct(a, out=out):
            with pytest.warns(UserWarning, match="is a JAX array"):
                write(jax.numpy.array(a) + 1, a)
        mesh = jax.sharding.Mesh(jax.devices(), "x")
        sharded = jax.device_put(a, jax.NamedSharding(mesh, jax.sharding.PartitionSpec("x")))
        with pytest.warns(UserWarning, match="sharded, so all of it is gathered"):
            print(np.array_equal(rs.permute(sharded), a.T))
    """
    assert python(source, JAX_PLATFORMS="cpu", XLA_FLAGS="--xla_force_host_platform_device_count=2") == "True"
