#!/bin/sh
# In a guest whose IPoIB is up: offers 1 MiB of memory as the NVMe subsystem "disk".
set -eu
modprobe nvmet-rdma
truncate -s 1M /run/disk
cd /sys/kernel/config/nvmet
mkdir subsystems/disk subsystems/disk/namespaces/1 ports/1
echo 1 >subsystems/disk/attr_allow_any_host
echo 1 >subsystems/disk/namespaces/1/buffered_io
printf /run/disk >subsystems/disk/namespaces/1/device_path
echo 1 >subsystems/disk/namespaces/1/enable
echo rdma >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo 0.0.0.0 >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s "$PWD/subsystems/disk" ports/1/subsystems/
