#!/bin/sh
# Usage: consume_installed.sh BUILD_DIR EIGEN_PREFIX
# Installs the library, then builds and runs examples/cpp against that copy: with default flags, and
# with AVX2 if this processor has it.
set -eu
build=$1 eigen=$2
prefix=$PWD/build/installed
rm -rf "$prefix"
cmake --install "$build" --prefix "$prefix" --component Unspecified > /dev/null

consume() {
  cmake -S examples/cpp -B "build/consumer-$1" -G Ninja --log-level=WARNING \
    -DCMAKE_PREFIX_PATH="$prefix;$eigen" -DCMAKE_CXX_FLAGS="-O1 $2"
  cmake --build "build/consumer-$1"
  "build/consumer-$1/consumer"
}

consume default ""
if grep -qsw avx2 /proc/cpuinfo; then consume avx2 "-mavx2 -mfma"; fi
