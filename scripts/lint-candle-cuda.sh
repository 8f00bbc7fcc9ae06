#!/usr/bin/env bash
# Runs clippy on the `candle-cuda` feature, with no CUDA toolkit.
set -euo pipefail
cd "$(dirname "$0")/.."

# Candle's build script spends 25 minutes compiling its own kernels, which clippy never looks at. This nvcc writes
# empty files in their place.
stub=$(mktemp -d)
trap 'rm -r "$stub"' EXIT
cat >"$stub/nvcc" <<'STUB'
#!/usr/bin/env bash
source=${*: -1}
while [ $# -gt 0 ]; do
    case $1 in
        -o) touch "$2" ;;
        --output-directory) touch "$2/$(basename "$source" .cu).ptx" ;;
    esac
    shift
done
STUB
chmod +x "$stub/nvcc"

# A setting that no other build has gives the empty files a folder of their own, so that no program gets them.
PATH="$stub:$PATH" CUDARC_CUDA_VERSION=13000 CUDA_COMPUTE_CAP=90 cargo clippy \
    --config 'profile.dev.package.candle-kernels.opt-level="z"' \
    --no-default-features --features candle-cuda --all-targets -- -D warnings
