#!/bin/sh
# Usage: check_symbols.sh NM ISA OBJECT...
# A kernel object may export only names in its own namespace. The linker would merge any other, such
# as an inline function of the standard library, with its twins from other instruction sets. Nor may
# it have a static initialiser, which runs on every processor.
set -eu
nm=$1 isa=$2
shift 2
exported=$("$nm" --demangle --extern-only --defined-only "$@")
echo "$exported" | grep -q "orthofit::kernels::$isa::fill("
if echo "$exported" | grep -E '^[0-9a-f]+ ' | grep -v " orthofit::kernels::$isa::"; then exit 1; fi
if "$nm" "$@" | grep _GLOBAL__sub_I; then exit 1; fi
