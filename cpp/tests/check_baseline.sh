#!/bin/sh
# Usage: check_baseline.sh OBJDUMP OBJECT...
# No x86-64 object outside the wide kernels may hold an AVX instruction. Their names start with v.
set -eu
objdump=$1
shift
listing=$(mktemp)
trap 'rm -f "$listing"' EXIT
"$objdump" --disassemble --no-show-raw-insn "$@" > "$listing"
grep -q mulpd "$listing"
if grep -m 5 -E '^ *[0-9a-f]+:[[:space:]]+v[a-z]' "$listing"; then exit 1; fi
