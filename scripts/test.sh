#!/usr/bin/env bash
# Installs what the tests need on Debian or Ubuntu, then runs them all.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_python_group test
install_debian_packages valgrind
install_mpi

echo "== Rust"
nvrtc=$(dirname "$(find "$VIRTUAL_ENV" -name 'libnvrtc.so.*' -print -quit)")
LD_LIBRARY_PATH=$nvrtc${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} cargo test --locked --features cuda,mpi

# Valgrind uses one core, so it runs beside the next step.
echo "== The kernels under valgrind"
RESTRIDE_TEST_PERCENT=40 cargo test --locked --features cuda,mpi --lib \
    --config "target.'cfg(all())'.runner = 'valgrind --quiet --suppressions=../../scripts/valgrind.supp --error-exitcode=1 --partial-loads-ok=no'" -- copy:: fft:: reduce:: &
valgrind=$!

if [ "$(uname -m)" != aarch64 ]; then
    install_debian_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    install_arm_rust
    echo "== The NEON kernels under QEMU"
    PATH=$arm_path RESTRIDE_TEST_PERCENT=40 \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu' \
        cargo test --locked -p restride --lib --target aarch64-unknown-linux-gnu --target-dir target/arm -- copy:: fft:: reduce::
fi

wait $valgrind

echo "== Python and the command line"
pip install --quiet .
python -m mypy.stubtest restride._native
pytest --quiet
