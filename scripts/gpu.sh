#!/usr/bin/env bash
# Runs every check that needs an NVIDIA GPU, then the benchmark, on a built wheel.
#
#     scripts/gpu.sh WHEEL [CASES.json]
#
# The Python on PATH needs NumPy, ml_dtypes, pytest, CuPy, PyTorch and JAX. The wheel goes into a temporary folder.
set -euo pipefail
wheel=$(realpath "${1:?usage: scripts/gpu.sh WHEEL [CASES.json]}")
cases=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."

site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
python3 -m pip install --quiet --no-index --no-deps --target "$site" "$wheel"
export PYTHONPATH=$site PYTHONUNBUFFERED=1 XLA_PYTHON_CLIENT_PREALLOCATE=false

echo "== Tests"
python3 -m pytest --quiet tests/gpu

for tool in memcheck racecheck; do
    echo "== compute-sanitizer: $tool"
    RESTRIDE_TEST_PERCENT=40 compute-sanitizer --tool $tool --error-exitcode 1 --kernel-name kns=copy_tiles \
        python3 -m pytest --quiet tests/gpu -k 'random_views or go_there or overlap'
done

for suite in "${cases:-large}" awkward; do
    echo "== Benchmark: $suite"
    python3 benchmarks/device.py "$suite"
done
