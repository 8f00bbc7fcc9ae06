#!/usr/bin/env bash
# Compiles the kernels for AMD and NVIDIA cards, with no GPU and no vendor toolkit.
#
#     scripts/compile-check.sh                   # each kernel once for gfx942
#     scripts/compile-check.sh --ignored         # every specialisation, for each device profile
#     scripts/compile-check.sh --ignored gfx90a
set -euo pipefail
cd "$(dirname "$0")/.."

# The kernel compiler makes and drops errors as it goes, and would take a backtrace for each.
export RUST_LIB_BACKTRACE=0
# One architecture at a time: each keeps two threads spinning, which starve when they outnumber the cores.
exec cargo test --release -p eigencube-compile-check --features llvm -- --nocapture --test-threads 1 "$@"
