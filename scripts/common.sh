# shellcheck shell=bash
# What the other scripts share: finding tools, getting what is missing, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
venv=$build/venv
PATH=$venv/bin:$PATH

die() {
  echo "$(basename "$0"): $*" >&2
  exit 2
}

has() { command -v "$1" >/dev/null; }

require_toolkit() {
  [[ -n ${CUDACXX:-} ]] || PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
  has "${CUDACXX:-nvcc}" || die "nvcc was not found. Install the CUDA Toolkit 13" \
    "(https://developer.nvidia.com/cuda-downloads), or set CUDACXX to its nvcc."
}

# Installs the Debian packages that are missing. Fails where that would need a password.
apt_install() {
  has apt-get || return 1
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null || return 1
    as_root=(sudo -n "${as_root[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 &&
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs into build/venv, which also sees the system's packages.
pip_install() {
  if [[ ! -x $venv/bin/pip ]]; then
    python3 -m venv --system-site-packages "$venv" 2>/dev/null ||
      { apt_install python3-venv && python3 -m venv --system-site-packages "$venv"; } || return 1
    hash -r
  fi
  "$venv/bin/pip" install --quiet --disable-pip-version-check --retries 1 "$@" >&2
}

has_recent_cmake() {
  has cmake && printf '3.25\n%s\n' "$(cmake --version | grep -o '[0-9][0-9.]*' | head -1)" | sort -CV
}

has_libraries() {
  "${CXX:-g++}" -E -x c++ - >/dev/null 2>&1 <<<'#include <CLI/Version.hpp>
#include <nlohmann/json_fwd.hpp>
#include <gtest/gtest_prod.h>'
}

get_dependencies() {
  require_toolkit
  { has "${CXX:-g++}" && has make; } || apt_install g++ make || die "install g++ 12 or later, and make"
  has_recent_cmake || { ! has cmake && apt_install cmake && has_recent_cmake; } || pip_install 'cmake>=3.25' ||
    die "install CMake 3.25 or later"
  has_libraries || apt_install libcli11-dev nlohmann-json3-dev libgtest-dev ||
    echo "CLI11, nlohmann_json or GoogleTest is not installed, so CMake will download it." >&2
}

# The cards that are present, as "80;90". With none, any one will do.
present_architectures() {
  local found
  found=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | grep -xE '[89][0-9]|1[0-9][0-9]' | sort -nu | paste -sd ';') || true
  echo "${found:-80}"
}

# Builds a target, the first time for the cards that are present alone. All output goes to standard error, to keep standard output for results.
build_target() {
  get_dependencies
  [[ -f $build/Makefile || -f $build/build.ninja ]] ||
    cmake -S "$root" -B "$build" "-DKBENCH_ARCHITECTURES=$(present_architectures)" >&2
  cmake --build "$build" --parallel "$(nproc)" --target "$1" >&2
}
