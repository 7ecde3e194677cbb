#!/usr/bin/env bash
# Times us beside DALLE-pytorch and plain PyTorch. docs/performance.md describes it; --help lists
# its flags.
set -euo pipefail
here=$(dirname "$0")
exec "$here/compare.sh" "$here/../tests/benchmarks/speed/compare_speed.py" "$@"
