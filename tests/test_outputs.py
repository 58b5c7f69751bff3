"""How the command and `save` put a file in its place, on a local disk and on a stand-in for a network one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from arrays import assert_same, random_array
from conftest import compile_library, mpirun
from restride import dist

COMMANDS = ["permute", "relayout --to=f,f", "fft --ranks=2"]
SIGNAL = np.arange(48.0).reshape(6, 8)


@pytest.fixture(scope="module")
def network_disk(tmp_path_factory):
    return {"LD_PRELOAD": str(compile_library("network_disk.c", tmp_path_factory.mktemp("preloaded") / "disk.so"))}


@pytest.fixture(autouse=True)
def folder_with_an_input(cli):
    np.save("in.npy", SIGNAL)


def on_ranks(variables, *command, **options):
    return mpirun(3, "env", *(f"{name}={value}" for name, value in variables.items()), *command, **options)


def save(path, whole=SIGNAL):
    dist.run(2, lambda comm: dist.Distribution(comm, whole.shape).scatter(whole).save(path))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_pipe_is_refused(cli, command):
    os.mkfifo("pipe")
    cli(*command.split(), "in.npy", "pipe", refusal="must be a regular file")


def test_an_existing_file_keeps_its_owner_and_mode(cli):
    # Only root may give a file away, but anyone may give it to a group of their own.
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max([os.getegid(), *os.getgroups()]))
    for command in [*COMMANDS, None]:
        Path("old").write_text("old")
        os.chown("old", *owner)
        os.chmod("old", 0o640)
        cli(*command.split(), "in.npy", "old") if command else save("old")
        status = os.stat("old")
        assert (status.st_uid, status.st_gid, status.st_mode & 0o7777) == (*owner, 0o640), command
        assert status.st_size >= SIGNAL.nbytes


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_signal_leaves_nothing_even_where_the_output_needs_a_hidden_name(binary, network_disk, command, stop):
    def run(action):
        variables = os.environ | network_disk | {"SIGNAL": str(stop.value)}
        arguments = [binary, *command.split(), "in.npy", "out"]
        return subprocess.run(arguments, env=variables, preexec_fn=lambda: signal.signal(stop, action)).returncode

    assert (run(signal.SIG_DFL), os.listdir()) == (-stop, ["in.npy"])
    assert (run(signal.SIG_IGN), sorted(os.listdir())) == (0, ["in.npy", "out"])


def test_python_leaves_nothing_when_it_exits_on_ctrl_c_with_a_rank_still_writing(network_disk):
    program = """
import signal
from restride import dist
signal.signal(signal.SIGINT, signal.default_int_handler)
dist.run(1, lambda comm: dist.Distribution(comm, (6, 8)).zeros().save("out.npy"))
"""
    variables = os.environ | network_disk | {"SIGNAL": str(signal.SIGINT.value), "STALL": ""}
    done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True, timeout=100)
    assert "KeyboardInterrupt" in done.stderr and os.listdir() == ["in.npy"]


def test_a_kill_leaves_nothing_of_a_checkpoint_from_processes_on_one_machine(network_disk):
    program = """
from mpi4py import MPI
from restride import dist
dist.Distribution(dist.Comm(MPI.COMM_WORLD), (6, 8)).zeros().save("out.npy")
"""
    printed = on_ranks(network_disk | {"LOCAL": 1, "SIGNAL": 9}, sys.executable, "-c", program, succeeds=False)
    assert "signal 9" in printed and os.listdir() == ["in.npy"]


@pytest.mark.parametrize("disk", [{}, {"LOCAL": 1, "ELSEWHERE": 1}], ids=["nfs", "unnamed files"])
def test_ranks_on_several_machines_keep_each_other_s_elements_and_leave_the_name_alone(binary, network_disk, disk):
    on_ranks(network_disk | disk | {"NOT_THERE": "out.npy"}, binary, "fft", "in.npy", "out.npy", "--mpi")
    np.testing.assert_allclose(np.load("out.npy"), np.fft.fftn(SIGNAL), atol=1e-12)
    assert sorted(os.listdir()) == ["in.npy", "out.npy"]


@pytest.mark.parametrize(
    "disk", [{"LATE_ERROR": "fsync"}, {"LATE_ERROR": "close"}, {"LATE_ERROR": "close", "LOCAL": ""}], ids=str
)
@pytest.mark.parametrize("command", COMMANDS)
def test_an_error_that_comes_only_at_the_end_is_reported(cli, network_disk, command, disk):
    cli(*command.split(), "in.npy", "new", refusal="quota exceeded", env=os.environ | network_disk | disk)
    assert os.listdir() == ["in.npy"]


def test_an_error_on_one_rank_stops_the_others_without_the_launcher_s_help(binary):
    # Like srun, this mpirun lets the rest wait when a rank exits.
    lenient = "--mca", "orte_abort_on_non_zero_status", 0, "--mca", "orte_allowed_exit_without_sync", 1
    script = f"exec {binary} fft $([ $OMPI_COMM_WORLD_RANK = 1 ] && echo missing || echo in).npy out.npy --mpi"
    printed = mpirun(3, *lenient, "--timeout", 60, "sh", "-c", script, succeeds=False)
    assert "cannot read missing.npy" in printed and "time limit" not in printed


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        ("permute in.npy out.tif", "out.tif is written as NumPy's .npy format, although its name ends in .tif"),
        ("fft in.npy out.H5 --ranks 3", "out.H5 is written as NumPy's .npy format, although its name ends in .h5"),
        ("relayout in.npy out.png --to f,f", "out.png is written as raw bytes, although its name ends in .png"),
    ],
)
def test_the_command_warns_of_a_name_that_promises_another_format(binary, arguments, warning):
    done = subprocess.run([binary, *arguments.split()], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, f"restride: warning: {warning}\n")
    assert os.path.getsize(arguments.split()[2]) >= SIGNAL.nbytes


@pytest.mark.parametrize("name", ["u.h5", "u.npz", "u.NC", "u.raw"])
def test_save_warns_likewise(name):
    with pytest.warns(UserWarning, match=f"{name} is written as NumPy's .npy format") as caught:
        save(name)
    assert caught[0].filename == __file__
    assert_same(np.load(name), SIGNAL)


RECORD = np.dtype([("<f1", ml_dtypes.float8_e5m2, (2,)), ("weight", ml_dtypes.bfloat16), ("id", "u2")])
OTHER_TYPES = [
    np.dtype(kind) for kind in vars(ml_dtypes).values() if isinstance(kind, type) and issubclass(kind, np.generic)
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [*OTHER_TYPES, RECORD], ids=str)
def test_types_that_numpy_lacks_are_saved_as_bytes_that_it_reads(dtype):
    whole = random_array((5, 3), dtype)
    save("u.checkpoint", whole)
    stored = np.load("u.checkpoint")
    assert (stored.tobytes(), stored.dtype.names) == (whole.tobytes(), dtype.names)

    def load(comm):
        d = dist.Distribution(comm, whole.shape)
        return d.load("u.checkpoint", out=d.zeros(dtype)).gather()

    assert_same(dist.run(3, load)[0], whole)
