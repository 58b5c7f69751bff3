"""Ctrl-C during a long local call. Each job is far too long to end by itself, or shows that it was cut short."""

import pytest

from conftest import python

PRELUDE = """
import ctypes, mmap, os, signal
import numpy as np, restride as rs

def ones(*shape, dtype=float):
    return np.broadcast_to(np.ones((), dtype), shape)

def vast(dtype):
    "32 GiB of rows that all lie in the same 16 MiB, but for the last."
    row, rows, call = 16 << 20, 2048, ctypes.CDLL(None).mmap
    call.restype = ctypes.c_void_p
    call.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    os.ftruncate(file := os.memfd_create("rows"), 2 * row)
    start, fixed = call(None, row * rows, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0), 0x10
    for index in range(rows):
        call(start + index * row, row, 3, mmap.MAP_SHARED | fixed, file, row * (index == rows - 1))
    return np.frombuffer((ctypes.c_char * (row * rows)).from_address(start), dtype).reshape(rows, 256, -1)

def is_interrupted(call):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        call()
    except KeyboardInterrupt:
        # The library is still in working order.
        a = np.arange(600.0 * 700).reshape(600, 700)
        return np.array_equal(rs.permute(a), a.T) and rs.dot(a[0], a[0]) == a[0] @ a[0]
"""

ENDLESS = [
    "rs.einsum('abc,bcd->ad', ones(3000, 3000, 3000), ones(3000, 3000, 3000))",
    "rs.matmul(ones(3, 1 << 44, dtype='i2'), ones(1 << 44, 2, dtype='i2'))",
    "rs.vdot(ones(1 << 50), ones(1 << 50))",
    "rs.reduce_ranks(ones(1 << 50, 3))",
    "rs.reduce_ranks(ones(4000, 2048, 256, 8192), out=vast(float))",
]
UNFINISHED = [
    ("f4", "rs.permute(ones(*out.shape[::-1], dtype='f4'), out=out)"),
    ("f4", "rs.copyto(out, ones(*out.shape, dtype='u1'), scale=2)"),
    ("c16", "rs.fft.fft(ones(*out.shape, dtype='c16'), out=out)"),
    ("c16", "rs.fft.fft2(np.broadcast_to(np.ones((64, 64), 'c16'), (2**19, 64, 64)), out=out.reshape(-1, 64, 64))"),
    ("f8", "rs.fft.dct(ones(*out.shape), out=out)"),
]


@pytest.mark.parametrize("threads", ["1", "3"])
def test_long_calls_end(threads):
    program = PRELUDE + "".join(f"assert is_interrupted(lambda: {call})\n" for call in ENDLESS)
    for dtype, call in UNFINISHED:
        program += f"out = vast({dtype!r})\nassert is_interrupted(lambda: {call}) and not out[-1].any()\n"
    assert python(program + "print('done')", RESTRIDE_NUM_THREADS=threads) == "done"


def test_one_long_line_is_left_to_finish_apart_from_the_arrays():
    program = """
import threading, time
out = np.zeros(4_000_037, complex)
assert is_interrupted(lambda: rs.fft.fft(ones(out.size, dtype=complex), out=out))
while len(os.listdir("/proc/self/task")) > 1:
    time.sleep(0.01)
print(out.any())
"""
    assert python(PRELUDE + program, RESTRIDE_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1") == "False"


def test_a_permute_in_place_finishes_first():
    program = """
a = np.arange(5003 * 4999, dtype="i4").reshape(5003, 4999)
wanted = a.T.ravel()
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    rs.permute_inplace(a)
    signal.pause()
except KeyboardInterrupt:
    print(np.array_equal(a.ravel(), wanted) or np.array_equal(a.ravel(), np.arange(a.size)))
"""
    assert python(PRELUDE + program) == "True"


def test_a_copy_onto_its_own_source_finishes_first():
    program = """
import threading, time
a = np.arange(1 << 27, dtype="i4").reshape(1 << 13, -1)
def interrupt_the_way_back():
    while a[0, 0] == 0:
        time.sleep(0.001)
    # The pause makes the next look for a signal due at once.
    os.system(f"kill -STOP {os.getpid()}; sleep 0.3; kill -ALRM {os.getpid()}; kill -CONT {os.getpid()}")
signal.signal(signal.SIGALRM, signal.default_int_handler)
threading.Thread(target=interrupt_the_way_back).start()
try:
    rs.copyto(a, a[::-1])
    signal.pause()
except KeyboardInterrupt:
    print(np.array_equal(a[::-1, -1], np.arange(a.shape[1] - 1, a.size, a.shape[1])))
"""
    assert python(PRELUDE + program, RESTRIDE_NUM_THREADS="1") == "True"


def test_a_handler_that_does_not_raise_lets_the_call_go_on_and_may_make_calls_of_its_own():
    program = """
sums, a = [], np.ones((500, 500))
def handle(*_):
    sums.append(rs.matmul(a, a).sum())
    if len(sums) == 3:
        raise TimeoutError
    signal.setitimer(signal.ITIMER_REAL, 0.01)
signal.signal(signal.SIGALRM, handle)
signal.setitimer(signal.ITIMER_REAL, 0.01)
try:
    rs.matmul(ones(60, 1 << 40), ones(1 << 40, 60))
except TimeoutError:
    print(sums == [500**3] * 3)
"""
    assert python(PRELUDE + program) == "True"


def test_ranks_in_a_long_call_are_stopped_too():
    program = """
import threading
assert is_interrupted(lambda: rs.dist.run(2, lambda comm: rs.vdot(ones(1 << 50), ones(1 << 50))))
for thread in threading.enumerate()[1:]:
    thread.join()
print("done")
"""
    assert python(PRELUDE + program) == "done"
