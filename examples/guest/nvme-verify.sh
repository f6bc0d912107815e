#!/bin/sh
# Fills the disk with random bytes, and reads them back past the page cache.
set -eu
head -c 1M /dev/urandom >/run/written
dd if=/run/written of=/dev/nvme0n1 bs=32k oflag=direct status=none
dd if=/dev/nvme0n1 bs=32k iflag=direct status=none | cmp - /run/written
echo "the data is intact"
