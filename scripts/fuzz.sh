#!/usr/bin/env bash
# Fuzzes the two checkpoint readers side by side, under AddressSanitizer.
# Usage: scripts/fuzz.sh [SECONDS]    (default: 600)
# An input that breaks one is written to tests/data/fuzz, where the tests replay it from then on.
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"

"$root/scripts/build.sh" -DDALLE_FUZZERS=ON
cd "$root"

fuzz() {
  local reader=$1 corpus=build/fuzz/$1
  shift
  mkdir -p "$corpus" "tests/data/fuzz/$reader"
  cp -- "$@" "$corpus"
  # LibTorch's zip reader leaks its directory when it refuses a file, after which a program exits.
  ASAN_OPTIONS=detect_leaks=0 "build/tests/fuzz_$reader" "$corpus" -rss_limit_mb=4096 \
    "-max_total_time=$seconds" -timeout=10 -close_fd_mask=2 \
    "-artifact_prefix=tests/data/fuzz/$reader/" 2>"$corpus.log"
}

seconds=${1:-600}
status=0
fuzz torch_file tests/data/foreign/*.pt tests/data/reference/{discrete_vae,v0_conv*,v1_s*}.pt &
fuzz safetensors tests/data/format_1/vae.safetensors tests/data/fuzz/safetensors/* || status=1
wait $! || status=1
tail -n 3 build/fuzz/*.log
exit "$status"
