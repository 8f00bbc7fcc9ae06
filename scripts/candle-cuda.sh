#!/usr/bin/env bash
# Runs a cargo command with the `candle-cuda` feature, on a CUDA toolkit from conda-forge that it
# installs on first use. Only running tests or benchmarks needs a GPU.
#
#     scripts/candle-cuda.sh                  # lints every target
#     scripts/candle-cuda.sh test
#     scripts/candle-cuda.sh bench --bench scoreboard
set -euo pipefail
cd "$(dirname "$0")/.."

toolkit="${EIGENCUBE_CUDA:-${XDG_CACHE_HOME:-$HOME/.cache}/eigencube/cuda}"
[ -e "$toolkit/bin/nvcc" ] || micromamba create -y -q -p "$toolkit" -c conda-forge cuda-version=13.0 \
    cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev cuda-nvrtc-dev libcublas-dev libcurand-dev

export PATH="$toolkit/bin:$PATH" CUDA_HOME="$toolkit" CUDA_PATH="$toolkit"
export LD_LIBRARY_PATH="$toolkit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
# Candle's build asks the GPU for this, so without one it has to be told.
command -v nvidia-smi >/dev/null || export CUDA_COMPUTE_CAP="${CUDA_COMPUTE_CAP:-90}"

# One test watches the free memory of the GPU, which the others would disturb.
export RUST_TEST_THREADS=1

[ $# -gt 0 ] || set -- clippy --all-targets -- -D warnings
# One profile for everything, because Candle compiles its own kernels anew for each.
exec cargo "$1" --profile release --no-default-features --features candle-cuda "${@:2}"
