#!/usr/bin/env bash
# Runs the hard cases and the gradient checks on Burn's devices that have no kernels of ours.
set -euo pipefail
cd "$(dirname "$0")/.."

# ndarray, without our feature of that name, falls back to the CPU. `remote` is a server in another process.
for device in ndarray remote; do
    echo "== $device"
    BURN_DEVICE=$device cargo test --features candle,remote-server,burn/ndarray --test suite -- --skip candle hard_cases ::gradients::
done
