#!/usr/bin/env bash
# Runs the hard cases and the gradient checks on Burn's other devices.
set -euo pipefail
cd "$(dirname "$0")/.."

# ndarray, without our feature of that name, falls back to the CPU. `remote` is a server in another process.
for device in ndarray remote; do
    echo "== $device"
    BURN_DEVICE=$device cargo test --features candle,remote-server,burn/ndarray --test suite -- --skip candle hard_cases ::gradients::
done

# Each kernel takes seconds to compile here, so this leaves out the forced tiers and the larger orders.
echo "== our kernels through WGSL"
scripts/software-vulkan.sh cargo test --features wgpu --config profile.dev.package.eigencube.opt-level=0 --test suite -- \
    --test-threads 1 --skip burn_flex --skip inside_larger burn_gpu::hard_cases _differences strict_arithmetic
