#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to CTest.
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
source "$root/scripts/lib/toolchain.sh"

"$root/scripts/build.sh"
install_python_packages test-python "checks that Python opens our checkpoints and event files" \
  safetensors==0.8.0 tensorboard==2.22.0 numpy
# Tests share the cores, so a thread that waits must not spin.
DALLE_TEST_PYTHON=$cache/test-python/bin/python OMP_WAIT_POLICY=passive \
  ctest --test-dir "$root/build" --parallel "$(build_jobs)" --output-on-failure --no-tests=error "$@"
