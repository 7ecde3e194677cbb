# shellcheck shell=bash
# Carries the libraries that the build needs to a host without a network. Source after setup.sh.

# pack_bundle ARCHIVE: headers, libraries and Ninja, laid out as under /usr, and the peers.
pack_bundle() {
  local wanted=("${product_libraries[@]:?}" "${test_libraries[@]:?}" "libfmt-dev: part of spdlog")
  local staging libraries
  install_packages "${wanted[@]}" "ninja-build: runs the build"
  staging=$(mktemp -d)
  dpkg-query -L "${wanted[@]%%:*}" | grep -E '^/usr/(include|lib|share/cmake)/' |
    tar -c --no-recursion --dereference -T - 2>/dev/null | tar -x -C "$staging" --strip-components 1
  install -D /usr/bin/ninja "$staging/bin/ninja"
  # Each shared library under the name that programs load it by, and those that it loads in turn,
  # but for the C and C++ runtimes: the host's compiler needs its own.
  libraries=$staging/lib/$(g++ -print-multiarch)
  ldconfig -n "$libraries"
  dpkg-query -L "${wanted[@]%%:*}" | grep '\.so$' | xargs realpath | while read -r library; do
    printf '%s\n' "$library"
    ldd "$library" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|resolv|gcc_s|stdc\+\+)\.so/ { print $3 }'
  done | sort -u | xargs cp --dereference --remove-destination -t "$libraries"
  install_python_packages bundled-peers "the benchmarks' peers" --no-deps "${peer_packages[@]:?}"
  cp -r "${cache:?}"/bundled-peers/lib/python3*/site-packages "$staging/python"
  rm -rf -- "$staging"/python/{pip,setuptools,pkg_resources}*
  tar -czf "$1" -C "$staging" .
  rm -rf -- "$staging"
  say "Wrote $1 ($(du -m "$1" | cut -f 1) MB)"
}

# unpack_bundle ARCHIVE PREFIX: sets bundle_flags to what CMake needs to build against it. The
# libraries are found through an RPATH, since LD_LIBRARY_PATH would also reach the host's programs.
unpack_bundle() {
  mkdir -p -- "$2"
  tar -xzf "$1" -C "$2"
  bundle_flags=(-G Ninja "-DCMAKE_MAKE_PROGRAM=$2/bin/ninja" "-DCMAKE_PREFIX_PATH=$2")
  bundle_flags+=("-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags,-rpath,$2/lib/$(g++ -print-multiarch)")
}
