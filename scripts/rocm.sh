#!/usr/bin/env bash
# Links the `rocm` feature, which needs no ROCm, and runs the check of every op.
# Where there is no AMD driver, it requires the check to end in a message that says so.
set -euo pipefail
cd "$(dirname "$0")/.."

check=(cargo run --profile "${PROFILE:-release}" --example check --features rocm)
[ -e /dev/kfd ] && exec "${check[@]}"

report=$(RUST_BACKTRACE=0 "${check[@]}" 2>&1 | tee /dev/stderr) && exit 1
grep -q "install ROCm" <<<"$report"
grep -q "The GPU did not start" <<<"$report"
echo "rocm links, and says what it lacks."
