#!/usr/bin/env bash
# Runs the checks of docs/scaling.md that need PyTorch, Slurm or Open MPI, in an hour or two on two
# cores. They take 20 GB of memory, and those of launchers need root, for their network namespaces.
# Usage: scripts/distributed.sh [CHECK...]    (default: all; a wrong name lists them)
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"

install_packages "iproute2: joins network namespaces"
if (($# == 0)) || [[ $* == *slurm* ]]; then
  install_packages "slurm-wlm: runs jobs in those namespaces" "munge: Slurm's authentication" \
    "openmpi-bin: mpirun"
fi
exec "$root/scripts/compare.sh" "$root/tests/endurance/distributed.py" "$@"
