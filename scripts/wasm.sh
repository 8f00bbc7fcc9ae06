#!/usr/bin/env bash
# Builds the crate for the browser, and runs `eigh` and `svd` there, under Node.js.
set -euo pipefail
cd "$(dirname "$0")/.."

target=wasm32-unknown-unknown
# Where rustup has not added the target, a toolchain from conda-forge stands in.
if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
    prefix="${XDG_CACHE_HOME:-$HOME/.cache}/eigencube/rust-wasm"
    [ -d "$prefix/lib/rustlib/$target" ] || micromamba create -y -q -p "$prefix" -c conda-forge rust=1.96 rust-std-$target
    export PATH="$prefix/bin:$PATH" CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc
fi

cargo build -p eigencube-wasm-check --target $target
node wasm_check/run.mjs "${CARGO_TARGET_DIR:-target}/$target/debug/eigencube_wasm_check.wasm"
