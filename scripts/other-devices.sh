#!/usr/bin/env bash
# Runs tests on Burn's other devices: wgpu through WGSL, ndarray, and a server in another process.
# The arguments go to the test binary. Without any, it runs the hard cases and the gradient checks.
set -euo pipefail
cd "$(dirname "$0")/.."

[ $# -gt 0 ] || set -- cases gradients every_op defaults
for device in wgpu ndarray remote; do
    echo "== $device"
    BURN_DEVICE=$device scripts/software-vulkan.sh \
        cargo test --features candle,ndarray,remote-server,burn/wgpu --test suite -- --skip candle "$@"
done
