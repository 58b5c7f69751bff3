"""The command line on bad input and failing writes: one line of error, and every file as it was."""

import contextlib
import io
import os
import resource
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from arrays import assert_same, random_array


def saved(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def with_header(descr="'<f8'", shape="(2, 3)", fortran_order="False"):
    header = f"{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header + bytes(48)


@contextlib.contextmanager
def nothing_changes():
    before = {path: path.read_bytes() for path in Path().iterdir()}
    yield
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


GOOD = saved(np.zeros((1, 2, 3)))
BAD_FILES = {
    "is empty": b"",
    "not a .npy": b"1,2,3\n",
    ".npz": b"PK\3\4....",
    "inside its header": GOOD[:40],
    "needs 48 bytes of data, but there are 47": GOOD[:-1],
    "version 4.0": GOOD[:6] + b"\4\0" + GOOD[8:],
    "the limit is": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "Python objects": saved(np.array([{}, None])),
    "pointers": saved(np.zeros(2, [("a", "i4"), ("b", object)])),
    "needs 8000000000000 bytes": with_header(shape="(1000000, 1000000)"),
    "overflows the address space": with_header(shape="(4294967296, 4294967296)"),
    "-2 in the header is negative": with_header(shape="(-2, 3)"),
    "not 65": with_header(shape=str((1,) * 65)),
    "unknown element type": with_header(descr="'<q9'"),
    "element overflows": with_header(descr="[('a', '<f8', (4294967296, 4294967296))]"),
    "damaged at byte 87": with_header(descr="[" * 500_000),
    "damaged": with_header(descr="__import__('os')"),
    "neither True nor False": with_header(fortran_order="'yes'"),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files(cli, cause):
    Path("in.npy").write_bytes(BAD_FILES[cause])
    Path("out.npy").write_bytes(GOOD)
    with nothing_changes():
        cli("permute", "in.npy", "out.npy", refusal=cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.npy a.npy --axes 1,0", "has 3 axes, but the permutation lists 2"),
        ("a.npy a.npy --axes 0,1,1", "repeated"),
        ("a.npy a.npy --axes 0,1,3", "out of bounds"),
        ("a.npy a.npy --axes 0,one,2", '"one"'),
        ("a.npy a.npy --order k", "C or F"),
        ("a.npy a.npy --threads 0", "from 1 to"),
        ("a.npy a.npy --shape 6", "--dtype"),
        ("a.npy a.npy --shape 6 --dtype f8", "this is a .npy file"),
        ("a.raw a.raw --shape 7 --dtype f8", "needs 56 bytes, but the file has 48"),
        ("a.raw a.npy --shape 6 --dtype f8',", "unknown element type"),
        ("two.npy two.npy", "would lose the 176 bytes"),
        ("missing.npy a.npy", "cannot read missing.npy"),
        (". a.npy", "regular file"),
        ("a.npy .", "regular file"),
        ("a.npy missing/a.npy", "cannot write missing/a.npy"),
        ("a.npy", "<OUT>"),
        ("a.npy a.npy --shape 22 --dtype f8", "this is a .npy file"),
        ("a.npy a.npz", "not .npz"),
        ("a.npy -", "not a stream"),
        ("a.npy /dev/stdout", "not a stream"),
        ("a.npy a.npy --axes 2 0 1", "as in 2,0,1"),
        ("a.npy a.npy --axes x,y,z", '"x"'),
        ("a.raw a.npy --shape -1,3 --dtype f8", "-1 is negative"),
        ("a.raw a.npy --shape 48 --dtype f1", "use V1"),
        ("a.raw a.npy --shape 24 --dtype f16", "f2 has 16 bits"),
    ],
)
def test_bad_arguments(cli, arguments, cause):
    for name, contents in {"a.npy": GOOD, "a.raw": bytes(48), "two.npy": GOOD * 2}.items():
        Path(name).write_bytes(contents)
    with nothing_changes():
        cli("permute", *arguments.split(), refusal=cause)


def test_damaged_headers_never_crash(binary, tmp_path):
    rng = np.random.default_rng(3)
    good, codes = saved(np.zeros((2, 3), [("a", "<f4", (2,)), ("b", "S3")])), set()
    for _ in range(300):
        damaged = bytearray(good)
        for at in rng.integers(6, 110, rng.integers(1, 3)):
            damaged[at] = rng.choice(list(b"0199()[],'\\-L \0\xff"))
        (tmp_path / "in.npy").write_bytes(damaged)
        codes.add(
            subprocess.run([binary, "permute", "in.npy", "out.npy"], cwd=tmp_path, capture_output=True).returncode
        )
    assert codes == {0, 1}


def limit_file_size(on_excess):
    def limit():
        signal.signal(signal.SIGXFSZ, on_excess)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    return limit


def test_running_out_of_room_or_dying_in_mid_write_damages_nothing(cli, binary):
    np.save("a.npy", random_array((100, 90), "f8"))
    with nothing_changes():
        cli("permute", "a.npy", "a.npy", refusal="cannot write a.npy", preexec_fn=limit_file_size(signal.SIG_IGN))
        killed = subprocess.run([binary, "permute", "a.npy", "a.npy"], preexec_fn=limit_file_size(signal.SIG_DFL))
        assert killed.returncode == -signal.SIGXFSZ


def test_ctrl_c_leaves_the_old_file_or_the_whole_new_one(binary, tmp_path):
    a = random_array((4000, 5000), "f8")
    np.save(path := tmp_path / "a.npy", a)
    process = subprocess.Popen([binary, "permute", path, path], preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    while process.poll() is None:
        with contextlib.suppress(FileNotFoundError):
            if any(
                "deleted" in os.readlink(link)
                for link in Path(f"/proc/{process.pid}/fd").iterdir()
                if int(link.name) > 2
            ):
                process.send_signal(signal.SIGINT)
    found = np.load(path)
    assert_same(found, a if found.shape == a.shape else a.T)
    assert os.listdir(tmp_path) == ["a.npy"]
