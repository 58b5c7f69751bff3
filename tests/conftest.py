import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def binary():
    command = ["cargo", "build", "--quiet", "-p", "restride-cli", "--features=cuda", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(message["executable"] for message in messages if message.get("executable"))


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
