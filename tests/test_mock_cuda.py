"""The code between the public calls and the CUDA driver, against a stand-in for the driver."""

import json
import os
import subprocess
import sys

import pytest

from conftest import ROOT


@pytest.fixture
def environment(tmp_path):
    header = ROOT / "crates/restride/src/device/kernel/host.h"
    definitions = [f'-DFOLDER="{tmp_path}"', f'-DHOST_HEADER="{header}"']
    library = tmp_path / "libcuda.so"
    subprocess.check_call(["cc", "-shared", "-fPIC", *definitions, ROOT / "tests/mock_cuda/driver.c", "-o", library])
    (tmp_path / "libnvrtc.so").symlink_to(library)
    return os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}


def test_python(environment):
    command = [sys.executable, "-m", "pytest", "--quiet", "tests/mock_cuda/checks.py"]
    subprocess.check_call(command, cwd=ROOT, env=environment)


def test_the_benchmark_checks_its_answer_on_a_device(cli, environment):
    report = cli("bench", "permute", "--device", "cuda:1", "--shape", "30,41,5", "--json", env=environment)
    assert json.loads(report)["device"] == "cuda:1"
