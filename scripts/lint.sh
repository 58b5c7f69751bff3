#!/usr/bin/env bash
# Installs the Python linters, then runs all linters.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_python_group lint
install_mpi

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets --features restride-bench/strided-perm,restride-cli/cuda,restride-cli/mpi,restride-cli/opencl -- -D warnings
# With EACH_FEATURE set, as before a release, each also builds alone. That takes over a minute.
for feature in '' ${EACH_FEATURE:+ndarray fft product mpi cuda opencl}; do
    cargo clippy --locked -p restride --no-default-features --features "$feature" -- -D warnings
done
cargo clippy --locked -p restride-cli -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps -p restride --features cuda,mpi,opencl
python scripts/check_examples.py
ruff format --check
ruff check
mypy
