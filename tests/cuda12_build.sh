#!/usr/bin/env bash
# Builds kbench with CUDA 12.9 and GCC 14 from conda-forge, runs it, and has it compile a starter.
# The newer GCC finds includes that an older one's headers bring in by chance.
# Usage: tests/cuda12_build.sh [TOOLKIT]   (left out, micromamba installs one under build-cuda12)
set -euo pipefail
cd "$(dirname "$0")/.."

build=$PWD/build-cuda12
toolkit=${1:-$build/toolkit}
[[ -d $toolkit ]] ||
  micromamba create --yes --quiet --prefix "$toolkit" --channel conda-forge cuda-version=12.9 cuda-nvcc-impl \
    cuda-nvcc-tools cuda-cudart-dev cuda-cudart-static cuda-driver-dev libcublas-dev cuda-cupti-dev cuda-nvtx-dev \
    cuda-profiler-api gxx_linux-64=14 cli11 nlohmann_json fmt
export CUDACXX=$toolkit/bin/nvcc KBENCH_CACHE=$build/cache
export CXX=$toolkit/bin/x86_64-conda-linux-gnu-g++
export CUDAHOSTCXX=$CXX CMAKE_PREFIX_PATH=$toolkit

cmake -S . -B "$build" -DKBENCH_TESTS=OFF -DKBENCH_WERROR=ON -DKBENCH_ARCHITECTURES=90 -DCMAKE_CXX_FLAGS_RELEASE=-O0
cmake --build "$build" --parallel "$(nproc)"
{ "$build/kbench" doctor || true; } | grep 'CUDA runtime 12\.9, cuBLASLt 12\.'
"$build/kbench" --device cpu --mode smoke --check-only --quiet
"$build/kbench" new --kernel geglu -o "$build/mine.cu" --force
"$build/kbench" list --artifact "$build/mine.cu" | grep mine
