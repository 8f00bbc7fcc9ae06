#!/usr/bin/env bash
# Lets the `cuda` and `rocm` features build where CubeCL cannot download its LLVM bundle, by putting
# Debian's LLVM 22 where the bundler looks for it. Needs root, for apt.
set -euo pipefail

lock="$(dirname "$0")/../Cargo.lock"
version=$(sed -n '/^name = "tracel-llvm-bundler"$/{n;s/^version = "\(.*\)"$/\1/p}' "$lock")
bundle="${XDG_DATA_HOME:-$HOME/.local/share}/tracel/tracel-llvm-$version"
[ -e "$bundle/.tracel-llvm-installed" ] && exit 0

apt-get update -qq
apt-get install -y -qq --no-install-recommends \
    llvm-22-dev liblld-22-dev libpolly-22-dev libzstd-dev zlib1g-dev libxml2-dev

mkdir -p "$bundle/bin"
# The bundler turns Debian's absolute path to libz3 into a bad linker flag, and CubeCL needs no Z3.
cat >"$bundle/bin/llvm-config" <<'WRAPPER'
#!/usr/bin/env bash
set -o pipefail
llvm-config-22 "$@" | sed 's| [^ ]*/libz3\.so||'
WRAPPER
chmod +x "$bundle/bin/llvm-config"
touch "$bundle/.tracel-llvm-installed"
