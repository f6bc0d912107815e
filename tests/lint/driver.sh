#!/usr/bin/env bash
# Compiles the guest's driver with kbuild's extra warnings as errors, and runs clang-tidy on it with
# kbuild's flags. Nothing is loaded.
set -euo pipefail

driver=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../programs/guest/driver")
headers=$(printf '%s\n' /lib/modules/*/build | sort -V | tail -1)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cp "$driver"/* "$work"
make -s -C "$headers" M="$work" W=1 KCFLAGS=-Werror weft_ib.o

# Most of gcc's flags are unknown to clang. These are the ones that decide what the source means.
mapfile -t flags < <(head -1 "$work/.device.o.cmd" |
  grep -oE -- ' (-nostdinc|-std=[^ ]+|-I[^ ]+|-include [^ ]+|-D[^ ]+|-O2|-fshort-wchar)' |
  xargs printf '%s\n')
cd "$headers"
clang-tidy-22 --quiet --header-filter="^$driver/" "$driver"/*.c -- "${flags[@]}" -w
echo "clang-tidy driver: clean"
