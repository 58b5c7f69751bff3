# Sourced by test.sh and lint.sh: installs what they need, and says what it installs.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools="$PWD/target/tools"

install_debian_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -eq 0 ] && return
    echo "== Installing Debian packages: ${missing[*]}"
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The `mpi` crate reads Open MPI's headers with libclang.
install_mpi() {
    install_debian_packages libopenmpi-dev openmpi-bin libclang-dev pkg-config
}

# Activates a virtual environment that has a dependency group of pyproject.toml.
install_python_group() {
    install_debian_packages build-essential python3 python3-venv
    echo "== Installing the Python packages of the '$1' group in pyproject.toml into $tools/venv"
    [ -x "$tools/venv/bin/pip" ] || python3 -m venv "$tools/venv"
    source "$tools/venv/bin/activate"
    pip install --quiet 'pip>=25.1'
    pip install --quiet --group "$1"
}

# Sets arm_path to a PATH whose Rust can build for 64-bit Arm.
install_arm_rust() {
    local target=aarch64-unknown-linux-gnu version=1.94.0
    arm_path=$PATH
    if [ -d "$(rustc --print target-libdir --target $target)" ]; then
        return
    elif command -v micromamba >/dev/null; then
        echo "== Installing Rust $version for $target from conda-forge into $tools/rust"
        [ -x "$tools/rust/bin/cargo" ] ||
            micromamba create --yes --quiet --prefix "$tools/rust" --channel conda-forge "rust=$version" "rust-std-$target=$version"
        arm_path="$tools/rust/bin:$PATH"
    else
        echo "== Installing Rust's $target target with rustup"
        rustup target add $target
    fi
}
