#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process. It plugs the adapter in, and runs one command among the host's files.
# If it ends, the kernel panics, and `weft guest` shows the log.
#
# On the control port, `weft guest` sends the size of a script and the script, and later a line
# with the number of each signal. The guest answers "started", and then "ended" with the status and
# the sizes of both outputs.
set -e
/bin/busybox mkdir -p /proc /sys /dev /sbin /host /changes /root /cgroup
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
export PATH=/bin
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module"; done

# Prints the path of the virtio port with that number, once it is there.
port() {
  until ls /dev/vport*p"$1" 2>/dev/null; do sleep 0.01; done
}
exec 3<>"$(port 1)" 4<>"$(port 2)" 5<"$(port 3)" 6>"$(port 4)" 7>"$(port 5)" 8<>/dev/weft_relay

# These two stand for the adapter's interrupts and doorbells, so nothing may starve or kill them.
carry_frames() {
  echo -1000 >/proc/self/oom_score_adj
  exec /bin/busybox cat
}
carry_frames <&3 >&8 &
renice -n -20 -p $!
carry_frames <&8 >&3 &
renice -n -20 -p $!
echo 1 >/sys/module/weft_ib/parameters/present

read -r size <&4
head -c "$size" <&4 >/orders
# It sets `node`, `folder`, and the arguments: the environment, and then the command.
node='' folder=''
# shellcheck source=/dev/null
. /orders
hostname "$node" || true
ip link set lo up

share() { mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"; }
share host /host ro,cache=loose
mount -t tmpfs tmpfs /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /root
for name in proc sys dev; do mount -o bind "/$name" "/root/$name"; done
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /root/dev/pts
mount -t tmpfs tmpfs /root/dev/shm
mount -t tmpfs tmpfs /root/run
mkdir -p "/root$folder"
[ "$folder" = / ] || share folder "/root$folder" cache=mmap
mount -t tracefs tracefs /root/sys/kernel/tracing || true
mount -t debugfs debugfs /root/sys/kernel/debug || true
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

modules=/root/lib/modules/$(uname -r)
mkdir -p "$modules"
mount -o bind "/host$(cat /module-folder)" "$modules"
# The kernel asks for modules from here.
printf '#!/bin/sh\nexec /bin/chroot /root /sbin/modprobe "$@"\n' >/sbin/modprobe
chmod +x /sbin/modprobe
chroot /root /sbin/modprobe configfs || true
mount -t configfs configfs /root/sys/kernel/config || true

# A virtio port can be opened only once, so the command gets pipes, which /dev/stdout can reopen.
mkfifo /in /out /out.copy /err /err.copy
/bin/busybox cat <&5 >/in &
/bin/busybox tee /out.copy </out >&6 &
/bin/busybox tee /err.copy </err >&7 &
wc -c </out.copy >/out.size &
out_counter=$!
wc -c </err.copy >/err.size &
err_counter=$!
while read -r signal; do kill "-$signal" "$(cat /pid)" || true; done <&4 &

mount -t cgroup2 cgroup2 /cgroup
mkdir /cgroup/command
status=0
sh -c 'echo $$ >/pid && echo $$ >/cgroup/command/cgroup.procs && echo started >&4 &&
  exec setsid chroot /root /usr/bin/env -i -- "$@" 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- </in >/out 2>/err' \
  sh "$@" || status=$?
# What the command has left running would keep its outputs open.
echo 1 >/cgroup/command/cgroup.kill
wait "$out_counter" "$err_counter"
sync "/root$folder"
echo "ended $status $(cat /out.size) $(cat /err.size)" >&4
while true; do sleep 1000; done
