#!/usr/bin/env bash
# version_test.sh CMAKE: what WriteVersion.cmake makes of a checkout, and of sources without one.
set -euo pipefail
cmake=$1
script=$(realpath "$(dirname "$0")/../../cmake/WriteVersion.cmake")
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
cd "$scratch"
unset "${!GIT_@}"
export GIT_CONFIG_GLOBAL=/dev/null
set -x

write() { "$cmake" "-DCHECKOUT=$1" -DOUTPUT=version.cpp -DGIT=git -P "$script"; }
commit() { git -c user.name=test -c user.email=test@localhost commit --quiet --all -m change; }

git init --quiet
echo 1 >file
git add file
commit
write .
grep "commit $(git rev-parse --short=12 HEAD)," version.cpp

# The same commit must not cause a rebuild.
touch -d 2000-01-01 version.cpp
write .
[[ version.cpp -ot file ]]

echo 2 >file
write .
grep "commit $(git rev-parse --short=12 HEAD)-dirty," version.cpp
commit
write .
grep "commit $(git rev-parse --short=12 HEAD)," version.cpp

mkdir unpacked
write unpacked
grep "commit unknown," version.cpp
