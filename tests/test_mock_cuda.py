"""The code between the public calls and the CUDA driver, against stand-ins for the driver and for NVRTC."""

import json
import os
import subprocess
import sys

import pytest

from conftest import ROOT, compile_library, python

ARCHITECTURES = {11: "35,70,80,90", 12: "50,70,75,80,90,100,120", 13: "75,80,90,100,110,120"}


def nvrtc(path, major):
    header = ROOT / "crates/restride/src/copy/gpu/host.h"
    facts = f"-DMAJOR={major}", f"-DARCHITECTURES={ARCHITECTURES[major]}"
    return compile_library("mock_cuda/nvrtc.c", path, f'-DFOLDER="{path.parent}"', f'-DHOST_HEADER="{header}"', *facts)


@pytest.fixture
def machine(tmp_path):
    """The variables of a process that has the driver, and no NVRTC but the real one that pip has installed."""
    compile_library("mock_cuda/driver.c", tmp_path / "libcuda.so")
    return {"LD_LIBRARY_PATH": str(tmp_path)}


@pytest.fixture
def environment(machine, tmp_path):
    nvrtc(tmp_path / "libnvrtc.so", 13)
    return os.environ | machine


@pytest.mark.parametrize(("pools", "tests"), [("1", ""), ("0", "stream or lent or refusals or onto_itself")])
def test_python(environment, pools, tests):
    command = [sys.executable, "-m", "pytest", "--quiet", "tests/mock_cuda/checks.py", "-k", tests]
    subprocess.check_call(command, cwd=ROOT, env=environment | {"POOLS": pools})


def test_the_benchmark_checks_its_answer_on_a_device(cli, environment):
    report = cli("bench", "permute", "--device", "cuda:1", "--shape", "30,41,5", "--json", env=environment)
    assert json.loads(report)["device"] == "cuda:1"


def outcome_of_a_permute(variables, report="'done'"):
    source = f"""
        import ctypes, numpy as np, restride as rs
        try:
            a = np.arange(6).reshape(2, 3)
            assert np.array_equal(rs.permute(rs.device.open("cuda").asarray(a)).numpy(), a.T)
            print({report})
        except RuntimeError as error:
            print(error)
    """
    return python(source, **variables)


@pytest.mark.parametrize(
    ("driver", "capability", "name", "major", "architecture"),
    [
        (12040, 90, "nvidia/cuda_nvrtc/lib/libnvrtc.so.12", 12, 90),
        (13000, 70, "nvidia/cuda_nvrtc/lib/libnvrtc.so.12", 12, 70),
        (11080, 86, "libnvrtc.so.11.2", 11, 80),
    ],
)
def test_the_nvrtc_suits_the_driver_and_the_gpu(machine, tmp_path, driver, capability, name, major, architecture):
    # Version 13 comes first on the library path, and pip has installed it too.
    nvrtc(tmp_path / "libnvrtc.so", 13)
    report = f"ctypes.c_int.in_dll(ctypes.CDLL('{nvrtc(tmp_path / name, major)}'), 'compiled_for').value"
    variables = {"DRIVER_VERSION": str(driver), "CAPABILITY": str(capability), "PYTHONPATH": str(tmp_path)}
    assert outcome_of_a_permute(machine | variables, report) == str(architecture)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"DRIVER_VERSION": "12080"}, "pip install nvidia-cuda-nvrtc-cu12"),
        ({"CAPABILITY": "70"}, "does not know this GPU"),
        ({"STUB": ""}, "toolkit's stub"),
    ],
)
def test_a_machine_that_cannot_run_kernels_is_told_why(machine, variables, cause):
    assert cause in outcome_of_a_permute(machine | variables)
