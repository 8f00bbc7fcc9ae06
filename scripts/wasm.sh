#!/usr/bin/env bash
# Builds the crate for the browser, and runs `eigh` and `svd` there, under Node.js.
set -euo pipefail
cd "$(dirname "$0")/.."

target=wasm32-unknown-unknown
# Where rustup has not added the target, conda-forge has the same standard library.
if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
    version=$(rustc --version | cut -d' ' -f2)
    prefix="${XDG_CACHE_HOME:-$HOME/.cache}/eigencube/rust-std-$version"
    [ -d "$prefix/lib/rustlib/$target" ] ||
        micromamba create -y -q -p "$prefix" -c conda-forge --no-deps "rust-std-$target=$version"
    export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS="--sysroot $prefix"
    PATH="$PATH:$(rustc --print target-libdir)/../bin"
fi

cargo build -p eigencube-wasm-check --target $target
node wasm_check/run.mjs "${CARGO_TARGET_DIR:-target}/$target/debug/eigencube_wasm_check.wasm"
