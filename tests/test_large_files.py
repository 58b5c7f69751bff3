"""`restride relayout`, and files larger than the memory budget."""

import contextlib
import os
import pty
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from arrays import assert_same, random_array
from layout_model import Model, random_shape

# A child starts with its parent's peak, so a small process stands between.
PEAK = "import os, sys; _, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)"
PEAK += "; print(used.ru_maxrss); sys.exit(bool(status))"


def peak_mib(binary, *arguments):
    return int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, binary, *arguments])) / 1024


def joined(buffers):
    return b"".join(buffer.tobytes() for buffer in buffers)


def test_relayout_between_random_layouts(cli):
    rng = random.Random(6)
    for _ in range(40):
        shape, dtype = random_shape(rng, 5000), rng.choice(["u1", ">f4", "c16", "S3"])
        a, src, dst = random_array(shape, dtype), Model.random(rng, shape), Model.random(rng, shape)
        np.save("in.npy", a.copy(rng.choice("CF")))
        cli("relayout", "in.npy", "between", "--to", src.tags)
        assert Path("between").read_bytes() == joined(src.buffers(a))
        cli("relayout", "between", "between", "--from", src.tags, "--to", dst.tags, "--shape", shape, "--dtype", dtype)
        assert Path("between").read_bytes() == joined(dst.buffers(a))


def test_a_source_that_overlaps_itself(cli):
    flat = random_array((8848,), "c16")
    flat.tofile("in.raw")
    tags = ["--from", "c(block=3),stride:0,f,stride:100", "--to", "N3,N2(block=3),N1,N0"]
    cli("relayout", "in.raw", "out.raw", *tags, "--shape", "130,3,64,5", "--dtype", "c16", "--memory", "1M")
    i, _, k, m = np.indices((130, 3, 64, 5))
    assert_same(np.fromfile("out.raw", "c16"), flat[i + 132 * k + 100 * m].transpose(0, 2, 3, 1).ravel())


@pytest.mark.parametrize("threads", ["1", "2"])
def test_files_far_larger_than_the_budget(cli, binary, threads):
    a = random_array((1009, 3, 9001), "f4")
    np.save("in.npy", a)
    limits = ["--memory", "8M", "--threads", threads]
    assert peak_mib(binary, "permute", "in.npy", "out.npy", "--axes", "2,1,0", *limits) < 8 + 16
    assert_same(np.load("out.npy"), a.T)
    assert peak_mib(binary, "relayout", "in.npy", "out.raw", "--to", "f,vec,f", *limits) < 8 + 16
    found = np.fromfile("out.raw", "f4").reshape(9001, 1009, 4)
    assert_same(found[..., :3], a.transpose(2, 0, 1))
    assert not found[..., 3].any()


def test_elements_larger_than_the_budget(cli, binary):
    a = random_array((2, 2), "V20000003")
    np.save("in.npy", a)
    assert peak_mib(binary, "permute", "in.npy", "out.npy", "--memory", "1M") < 1 + 16
    assert_same(np.load("out.npy"), a.T)


@pytest.mark.parametrize("size", ["64k", "2M", "2 MiB", "1.5g", ".5G", "2mb", "4000000", "1T"])
def test_budgets_as_people_type_them(cli, size):
    np.save("in.npy", np.arange(6).reshape(2, 3))
    cli("permute", "in.npy", "out.npy", "--memory", size)
    assert np.load("out.npy").tolist() == [[0, 3], [1, 4], [2, 5]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in.npy out --to c,c --memory 512", "give a unit"),
        ("in.npy out --to c,c --memory -1G", "such as 512M"),
        ("in.npy out --to c,c --memory lots", "such as 512M"),
        ("in.npy out --to c", "--to: shape (2, 3) needs a tag"),
        ("in.npy out --to stride:0,c", "overlap"),
        ("in.npy out --to c,c --from f,f", 'header of in.npy says "c,c"'),
        ("in.npy out.npy --to f,f", "raw bytes"),
        ("in.npy in.npy --to f,f", "raw bytes"),
        ("in.raw out --to c,c --from c,vec --shape 2,3 --dtype u1", "needs 8 bytes, but the file has 6"),
        ("in.raw out --to c,c --from c,x --shape 2,3 --dtype u1", '--from: tag "x"'),
    ],
)
def test_refusals_leave_every_file_alone(cli, arguments, cause):
    np.save("in.npy", np.ones((2, 3)))
    Path("in.raw").write_bytes(bytes(6))
    Path("out").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    cli("relayout", *arguments.split(), refusal=cause)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_long_run_shows_its_progress_on_a_terminal(cli, binary):
    with open("in.raw", "wb") as file:
        file.truncate(10_000**2)
    reader, terminal = pty.openpty()
    command = [binary, "permute", "in.raw", "out.raw", "--shape=10000,10000", "--dtype=u1", "--memory=1M"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as run:
        # Holding it up once it has started to write makes the run long, however fast the machine is.
        while "wchar: 0\n" in Path(f"/proc/{run.pid}/io").read_text():
            pass
        run.send_signal(signal.SIGSTOP)
        time.sleep(0.6)
        run.send_signal(signal.SIGCONT)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # Linux's way to say that the terminal has closed
            while more := os.read(reader, 4096):
                shown += more
    assert run.returncode == 0
    assert b"of 95.37 MiB" in shown
