#!/usr/bin/env bash
# Installs the crate as a user does. Packages the committed workspace, then runs the snippets of the README and
# of docs/candle.md in a new project outside the checkout, with no lockfile of ours: once from the packages, and
# once from a git URL. Last it builds the first snippet with `cuda`.
#
#     scripts/install.sh
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repository/target}" CARGO_PROFILE_DEV_DEBUG=false

cargo package -p eigencube -p eigencube-base -p eigencube-kernels
version=$(cargo pkgid | sed 's/.*[#@]//')
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
for name in eigencube eigencube-base eigencube-kernels; do
    tar -xzf "$CARGO_TARGET_DIR/package/$name-$version.crate" -C "$outside"
done

# The first Rust block of a page, as a program.
program() {
    echo 'fn main() -> Result<(), Box<dyn std::error::Error>> {'
    sed -n '/^```rust$/,/^```$/{/^```$/q;/^```/!p}' "$repository/$1"
    echo 'Ok(()) }'
}

# Runs cargo in a new project. The arguments are a page, its framework, where eigencube comes from and with
# which features, and the command.
try() {
    local project
    project=$(mktemp -d -p "$outside")
    cargo init -q --vcs none --name newcomer "$project"
    program "$1" >"$project/src/main.rs"
    printf '%s\neigencube = { %s }\n' "$2" "$3" >>"$project/Cargo.toml"
    # The inner crates are not on a registry until they are published.
    echo '[patch.crates-io]' >>"$project/Cargo.toml"
    for name in eigencube-base eigencube-kernels; do
        printf '%s.path = "%s"\n' "$name" "$outside/$name-$version" >>"$project/Cargo.toml"
    done
    printf '\n== %s: %s, with %s\n' "$4" "$1" "$3"
    (cd "$project" && cargo "$4")
}

burn='burn = "0.22"'
candle='candle-core = "0.11"'
packaged="path = \"$outside/eigencube-$version\""
for source in "$packaged" "git = \"file://$repository\""; do
    try README.md "$burn" "$source" run
    try docs/candle.md "$candle" "$source, default-features = false, features = [\"candle\"]" run
done
try README.md "$burn" "$packaged, features = [\"cuda\"]" build
