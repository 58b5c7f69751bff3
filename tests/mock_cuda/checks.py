"""Run by test_mock_cuda.py, in a process whose CUDA driver is driver.c."""

import ctypes

import ml_dtypes
import numpy as np
import pytest

import restride as rs
from arrays import assert_same, random_array
from on_device import *  # noqa: F403
from on_ranks.devices import check_device_arrays
from test_dlpack import Tensor

gpu = rs.device.open("CUDA")
driver = ctypes.CDLL("libcuda.so")


def count(name):
    return ctypes.c_int.in_dll(driver, name).value


class LegacyTensor(Tensor):
    def __dlpack__(self, stream=None):
        assert stream == 1
        return self.array.__dlpack__(stream=stream)


@pytest.fixture
def device():
    return gpu


def test_ranks_on_different_devices_go_through_pinned_memory():
    before = count("pinnings")
    rs.dist.run(3, lambda comm: check_device_arrays(comm, rs.device.open(f"cuda:{comm.rank % 2}")))
    assert count("pinnings") > before


def test_an_array_is_permuted_onto_itself():
    on_gpu = gpu.asarray(a := random_array((300, 300), "i4"))
    assert rs.permute(on_gpu, out=on_gpu) is on_gpu
    assert_same(on_gpu.numpy(), a.T)


def test_a_new_shape_compiles_nothing():
    rs.permute(gpu.asarray(np.zeros((128, 192), "f4")))
    before = count("compilations")
    rs.permute(gpu.asarray(np.zeros((64, 5, 256), "f4")))
    assert count("compilations") == before > 0


@pytest.mark.parametrize("kind", [Tensor, LegacyTensor])
@pytest.mark.parametrize("dtype", ["f8", ml_dtypes.bfloat16], ids=str)
def test_lent_arrays_are_shared_waited_for_and_freed(kind, dtype):
    allocations, a = count("allocations"), random_array((5, 6, 7), dtype)
    src = rs.permute(gpu.asarray(a), range(3), order="F")
    out = gpu.asarray(np.zeros((7, 5, 6), dtype))
    waits = count("stream_synchronizations"), count("context_synchronizations")
    rs.permute(kind(src), (2, 0, 1), out=kind(out))
    assert_same(out.numpy(), a.transpose(2, 0, 1))
    kept, unused = gpu.asarray(kind(src)), out.__dlpack__(max_version=(1, 0))
    del src, out
    assert count("allocations") == allocations + 2
    assert_same(kept.numpy(), a)
    del kept, unused
    assert count("allocations") == allocations
    assert count("stream_synchronizations") > waits[0] and count("context_synchronizations") == waits[1] + 2


def test_a_consumer_s_stream_is_made_to_wait():
    array = gpu.asarray(np.zeros(3))
    for stream, waiting in [(77, 77), (None, 77), (-1, 77), (1, 77), (2, 2)]:
        array.__dlpack__(stream=stream)
        assert count("waiting_stream") == waiting
    with pytest.raises(ValueError, match="stream 0"):
        array.__dlpack__(stream=0)


def test_refusals_leave_the_device_usable():
    assert rs.device.available()[:2] == ["cuda:0", "cuda:1"]
    a, other = gpu.asarray(np.ones((2, 3))), rs.device.open("cuda:1").asarray(np.ones((2, 3)))
    for error, message, call in [
        (ValueError, "source is on cuda:0 but the destination on the host", lambda: rs.copyto(np.ones((2, 3)), a)),
        (ValueError, "source is on cuda:1 but the destination on cuda:0", lambda: rs.copyto(a, other)),
        (ValueError, r"\(3, 2\) into one of shape \(2, 3\)", lambda: rs.permute(a, out=a)),
        (ValueError, "the devices are cuda:0, cuda:1", lambda: rs.device.open("cuda:2")),
        (TypeError, "complex64", lambda: rs.copyto(a, gpu.asarray(np.ones((2, 3), "c8")))),
        (TypeError, r"numpy\(\)", lambda: np.asarray(a)),
        (MemoryError, "cannot allocate 1073741824 bytes on cuda:0", lambda: gpu.zeros(2**27)),
        (BufferError, ">f4", lambda: gpu.asarray(np.zeros(2, ">f4")).__dlpack__()),
        (BufferError, "only there", lambda: a.__dlpack__(dl_device=(1, 0))),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert rs.permute(a).numpy().tolist() == [[1, 1]] * 3
