#!/usr/bin/env bash
# Runs a command with Mesa's lavapipe as the only Vulkan device, installing it on first use.
# Needs micromamba, and root for apt if there is no Vulkan loader.
#
#     scripts/software-vulkan.sh cargo test --workspace --features vulkan
set -euo pipefail

# From conda-forge, because the lavapipe of Debian 12 crashes on vector kernels.
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/eigencube/lavapipe"
driver="$prefix/share/vulkan/icd.d/lvp_icd.$(uname -m).json"
[ -e "$driver" ] || micromamba create -y -q -p "$prefix" -c conda-forge 'mesa-lavapipe>=26.2'
if ! dpkg -s libvulkan1 >/dev/null 2>&1; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends libvulkan1
fi

# The kernel compiler makes and drops errors as it goes, and would take a backtrace for each.
export RUST_LIB_BACKTRACE=0
VK_DRIVER_FILES="$driver" LD_LIBRARY_PATH="$prefix/lib" XDG_RUNTIME_DIR="$prefix" exec "$@"
