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

# Installs into build/venv, which also sees the system's packages.
pip_install() {
  if [[ ! -x $venv/bin/pip ]]; then
    python3 -m venv --system-site-packages "$venv" >&2 || return 1
    hash -r
  fi
  "$venv/bin/pip" install --quiet --disable-pip-version-check --retries 1 "$@" >&2
}

has_recent_cmake() {
  has cmake && printf '3.25\n%s\n' "$(cmake --version | grep -o '[0-9][0-9.]*' | head -1)" | sort -CV
}

# Whatever is missing goes into the build folder. CMake does the same for the libraries.
get_tools() {
  require_toolkit
  has "${CXX:-g++}" || die "install g++ 12 or later"
  has_recent_cmake || pip_install 'cmake>=3.25' || die "install CMake 3.25 or later"
  has ninja || pip_install ninja || has make || die "install Ninja"
}

# Takes CMake's flags. A folder keeps the generator that it has.
configure() {
  get_tools
  local generator=()
  [[ -f $build/Makefile ]] || ! has ninja || generator=(-G Ninja)
  cmake -S "$root" -B "$build" "${generator[@]}" "$@" >&2
}

# Builds a target, the first time for the GPUs that are present alone. All output goes to standard error, to keep
# standard output for results.
build_target() {
  get_tools
  [[ -f $build/Makefile || -f $build/build.ninja ]] || configure -DKBENCH_ARCHITECTURES=native
  cmake --build "$build" --parallel "$(nproc)" --target "$1" >&2
}
