#!/usr/bin/env bash
# Measures the pictures, as docs/recipes.md reports them.
# Usage: scripts/quality.sh fashion|clipart|options [ARGUMENT...]    (--help lists the arguments)
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
benchmark=${1:-fashion}
[[ $benchmark =~ ^(fashion|clipart|options)$ ]] || die "expected fashion, clipart or options first"

install_packages "dataset-fashion-mnist: the clothes" "fonts-noto-color-emoji: the emoji" \
  "unicode-cldr-core: their names" "python3-pil: draws them" "openclipart-png: the clip art"
exec "$root/scripts/compare.sh" "$root/tests/benchmarks/quality/$benchmark.py" "${@:2}"
