#!/usr/bin/env bash
# Installs what the tests need on Debian or Ubuntu, then runs them all.
set -euo pipefail
source "$(dirname "$0")/setup.sh"

install_python_group test
install_debian_packages valgrind pocl-opencl-icd
install_mpi
if [ "$(uname -m)" != aarch64 ]; then
    install_debian_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    install_arm_rust
fi

features=cuda,mpi,opencl
kernels=(copy:: fft:: product::pair reduce::)
nvrtc=$(dirname "$(find "$VIRTUAL_ENV" -name 'libnvrtc.so.*' -print -quit)")
# Unrolling and vectorising a GPU's kernels for the CPU would take most of their tests' time.
export POCL_WORK_GROUP_METHOD=loops POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable

under_valgrind() {
    echo "== The kernels under valgrind"
    RESTRIDE_TEST_PERCENT=40 cargo test --locked --features $features --lib \
        --config "target.'cfg(all())'.runner = 'valgrind --quiet --suppressions=../../scripts/valgrind.supp --error-exitcode=1 --partial-loads-ok=no'" -- "${kernels[@]}"
}

under_qemu() {
    [ "$(uname -m)" != aarch64 ] || return 0
    echo "== The NEON kernels under QEMU"
    PATH=$arm_path RESTRIDE_TEST_PERCENT=40 CARGO_PROFILE_DEV_DEBUG=0 \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='qemu-aarch64 -L /usr/aarch64-linux-gnu' \
        cargo test --locked -p restride --lib --target aarch64-unknown-linux-gnu --target-dir target/arm -- "${kernels[@]}"
}

# Most steps keep only one core busy, so they run side by side.
pip install --quiet . &
installing=$!
echo "== Rust"
LD_LIBRARY_PATH=$nvrtc${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} cargo test --locked --features $features
cargo build --locked --features $features --bins --examples
wait $installing

under_valgrind &
valgrind=$!
under_qemu &
qemu=$!
echo "== Python and the command line"
python -m mypy.stubtest restride._native
pytest --quiet
wait $valgrind
wait $qemu
