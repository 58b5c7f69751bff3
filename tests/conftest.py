import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def build(*target):
    """The path of an executable, built with the features that scripts/test.sh has compiled."""
    command = ["cargo", "build", "--quiet", *target, "--features=cuda,mpi,opencl", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(message["executable"] for message in messages if message.get("executable"))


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
    return done.stdout if succeeds else done.stderr


@pytest.fixture(scope="session")
def binary():
    return build("--bin=restride")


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
