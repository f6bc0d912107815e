#!/bin/sh
# In a guest whose IPoIB is up: makes the disk of the target at address $1 its /dev/nvme0n1.
set -eu
modprobe nvme-rdma
# The target may still be booting.
until nvme connect --transport rdma --traddr "$1" --trsvcid 4420 --nqn disk --reconnect-delay 1; do
  sleep 1
done
until [ -b /dev/nvme0n1 ]; do sleep 0.2; done
