#!/usr/bin/env bash
# Checks the format of every source file and lints it. Run scripts/build.sh first.
# With C++ files as arguments, clang-tidy reads only those.
set -euo pipefail
source "$(dirname "$0")/lib/setup.sh"
source "$root/scripts/lib/toolchain.sh"
cd "$root"

install_clang
[[ -n $clang_version ]] || die "linting needs clang 18 or newer, which this distribution lacks"
install_packages "git: lists the source files" "shellcheck: lints the shell scripts" \
  "clang-format-$clang_version: checks the format" "clang-tidy-$clang_version: lints the C++"
install_python_packages lint-python "lints the Python" ruff==0.14.0 mypy==1.18.2 pillow==11.3.0
[[ -f build/compile_commands.json ]] || die "there is no build yet. Run scripts/build.sh."

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

say "clang-format"
sources '*.cpp' '*.h' '*.cu' '*.cuh' | xargs -0 "clang-format-$clang_version" --dry-run --Werror

say "shellcheck"
sources '*.sh' .ci/run | xargs -0 shellcheck

say "ruff and mypy"
"$cache/lint-python/bin/ruff" check --quiet
"$cache/lint-python/bin/ruff" format --quiet --diff
sources '*.py' ':!tests/' | xargs -0 "$cache/lint-python/bin/mypy" --strict

say "clang-tidy"
# The CUDA kernel's headers are linted as the emulated tests compile them.
if (($# > 0)); then printf '%s\0' "$@"; else sources '*.cpp'; fi |
  xargs -0 -n 1 -P "$(nproc)" "clang-tidy-$clang_version" -p build --quiet
