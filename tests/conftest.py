import functools
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the huge cases and the long sweeps")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@functools.cache
def executables():
    """The paths of the command and the Rust examples, by name. With these options, scripts/test.sh has built them."""
    packages = "--workspace --exclude=restride-bench --features=restride-cli/cuda,restride-cli/mpi,restride-cli/opencl"
    command = ["cargo", "build", "--quiet", *packages.split(), "--bins", "--examples", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return {message["target"]["name"]: message["executable"] for message in messages if message.get("executable")}


def compile_library(source, library, *options):
    """Compiles one of the tests' stand-ins, which are written in C."""
    library.parent.mkdir(parents=True, exist_ok=True)
    subprocess.check_call(["cc", "-shared", "-fPIC", ROOT / "tests" / source, *options, "-o", library])
    return library


def python(source, **variables):
    """What a program prints. It starts with no thread count, and can import the tests' modules."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(source)]
    done = subprocess.check_output(command, env=environment | variables, cwd=ROOT / "tests", text=True, timeout=200)
    return done.strip()


def mpirun(ranks, *command, transport="vader", succeeds=True):
    done = subprocess.run(
        [ROOT / "scripts/mpirun.sh", transport, *map(str, (ranks, *command))], capture_output=True, text=True
    )
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout if succeeds else done.stdout + done.stderr


@pytest.fixture(scope="session")
def binary():
    return executables()["restride"]


@pytest.fixture
def cli(binary, tmp_path, monkeypatch):
    """Runs the command in an empty folder. It must succeed, or if `refusal` is given, fail with that on one line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, refusal=None, **options):
        done = subprocess.run([binary, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)
        if refusal is None:
            assert (done.returncode, done.stderr) == (0, "")
        else:
            assert done.returncode in (1, 2), done.stderr
            assert len(done.stderr.splitlines()) == 1, done.stderr
            assert refusal in done.stderr
        return done.stdout

    return run
