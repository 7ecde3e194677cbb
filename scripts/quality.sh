#!/usr/bin/env bash
# Measures the pictures, as docs/recipes.md reports them.
# Usage: scripts/quality.sh fashion|options [ARGUMENT...]    (--help lists the arguments)
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
benchmark=${1:-fashion}
[[ $benchmark == fashion || $benchmark == options ]] || die "expected fashion or options first"

install_packages "dataset-fashion-mnist: the clothes" "fonts-noto-color-emoji: the emoji" \
  "unicode-cldr-core: their names" "python3-pil: draws them"
exec "$root/scripts/compare.sh" "$root/tests/benchmarks/quality/$benchmark.py" "${@:2}"
