#!/usr/bin/env bash
# Finds a guest's kernel, builds the driver for it, and packs an initramfs. Nothing is installed or
# loaded on this machine.
#
# Usage: prepare.sh [KERNEL]
# Prints the paths of the kernel's image and of the initramfs, and qemu's accelerators. Exits with 2
# if KERNEL is no kernel, and with 3 if something is missing.
set -Eeuo pipefail
shopt -s inherit_errexit nullglob
export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin
unset MAKEFLAGS

HERE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
CACHE=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/weft/guests
# What init needs before it has this machine's files, and what the driver needs.
readonly EARLY_MODULES=(virtio_pci virtio_console 9pnet_virtio 9p overlay ib_uverbs ib_umad)

fail() {
  echo "weft: $2" >&2
  exit "$1"
}

check_programs() {
  local pair missing=()
  [[ $(uname -m) == x86_64 ]] || fail 3 "a guest runs this machine's programs, and needs x86-64"
  for pair in qemu-system-x86_64:qemu-system-x86 busybox:busybox-static cpio:cpio depmod:kmod \
    make:make xz:xz-utils; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) || fail 3 "a guest needs more packages: apt-get install ${missing[*]}"
}

# Each of the next three sets IMAGE, RELEASE, HEADERS, and ROOT, which holds lib/modules/RELEASE.

# The newest kernel whose headers are installed. If its image is not, apt fetches it once.
use_debians_kernel() {
  local builds=(/lib/modules/*/build/Makefile)
  ((${#builds[@]} > 0)) || fail 3 "a guest needs more packages: apt-get install linux-headers-amd64"
  RELEASE=$(printf '%s\n' "${builds[@]}" | cut -d/ -f4 | sort -V | tail -1)
  HEADERS=/lib/modules/$RELEASE/build
  ROOT=/
  [[ -r /boot/vmlinuz-$RELEASE ]] || ROOT=$CACHE/linux-image-$RELEASE
  IMAGE=$ROOT/boot/vmlinuz-$RELEASE
  [[ ! -e $IMAGE ]] || return 0

  echo "weft: fetching linux-image-$RELEASE into $CACHE" >&2
  (cd "$WORK" && apt-get -qq -o APT::Sandbox::User=root download "linux-image-$RELEASE") >&2 ||
    fail 3 "cannot fetch linux-image-$RELEASE: run apt-get update, install it, or give --kernel"
  dpkg -x "$WORK"/linux-image-*.deb "$WORK/package"
  [[ -e $WORK/package/lib ]] || ln -s usr/lib "$WORK/package/lib"
  depmod -b "$WORK/package" "$RELEASE"
  mv -T "$WORK/package" "$ROOT"
}

use_installed_kernel() {
  IMAGE=$1
  RELEASE=${IMAGE##*/vmlinuz-}
  ROOT=${IMAGE%/boot/*}/
  HEADERS=$ROOT/lib/modules/$RELEASE/build
  [[ -e $HEADERS ]] || HEADERS=/lib/modules/$RELEASE/build
  [[ -e $ROOT/lib/modules/$RELEASE/modules.dep ]] ||
    fail 3 "$ROOT/lib/modules/$RELEASE has no modules.dep: install the modules, and run depmod"
}

# The guest loads modules from the tree itself, so one that is rebuilt needs no installing.
use_build_tree() {
  local modules
  HEADERS=$1
  IMAGE=$HEADERS/arch/x86/boot/bzImage
  [[ -e $IMAGE && -e $HEADERS/modules.order ]] || fail 3 "$HEADERS is not built: run make there"
  RELEASE=$(<"$HEADERS/include/config/kernel.release")
  ROOT=$CACHE/tree-$(echo "$HEADERS" | digest)
  modules=$ROOT/lib/modules/$RELEASE
  mkdir -p "$modules"
  ln -sfT "$HEADERS" "$modules/kernel"
  cp "$HEADERS"/modules.{order,builtin*} "$modules"
  depmod -b "$ROOT" "$RELEASE"
}

choose_kernel() {
  local path
  if (($# == 0)); then
    use_debians_kernel
    return
  fi
  path=$(realpath -eq -- "$1") || fail 2 "--kernel: $1 does not exist"
  path=${path%/arch/x86/boot/bzImage}
  if [[ -e $path/include/config/kernel.release ]]; then
    use_build_tree "$path"
  elif [[ -f $path && $path == */boot/vmlinuz-* ]]; then
    use_installed_kernel "$path"
  else
    fail 2 "--kernel: $1 is neither a kernel's build folder nor a boot/vmlinuz-RELEASE"
  fi
}

digest() { sha256sum | cut -c1-16; }

# Without KVM, much of a boot goes into unpacking the kernel. qemu can start one that is unpacked.
unpack_image() {
  local unpacked sectors offset length
  (($(grep -cxE 'CONFIG_(PVH|KERNEL_XZ)=y' "$HEADERS/.config") == 2)) || return 0
  unpacked=$CACHE/vmlinux-$(echo "$IMAGE" | digest)
  if [[ ! -e $unpacked || $(stat -c %y "$unpacked") != "$(stat -c %y "$IMAGE")" ]]; then
    # These are fields of the x86 boot protocol. The payload's last four bytes are its full size.
    sectors=$(od -An -j 0x1f1 -N1 -tu1 "$IMAGE")
    read -r offset length < <(od -An -j 0x248 -N8 -tu4 "$IMAGE")
    dd if="$IMAGE" iflag=skip_bytes,count_bytes skip=$(((sectors + 1) * 512 + offset)) \
      count=$((length - 4)) bs=1M status=none | xz -d >"$WORK/vmlinux"
    touch -r "$IMAGE" "$WORK/vmlinux"
    mv "$WORK/vmlinux" "$unpacked"
  fi
  IMAGE=$unpacked
}

# Sets DRIVER.
build_driver() {
  [[ -e $HEADERS/Module.symvers ]] ||
    fail 3 "the driver needs the headers of Linux $RELEASE, which are not in $HEADERS"
  grep -q '^CONFIG_INFINIBAND_VIRT_DMA=y' "$HEADERS/.config" ||
    fail 3 "Linux $RELEASE was built without CONFIG_INFINIBAND_VIRT_DMA"
  DRIVER=$CACHE/weft_ib-$RELEASE-$(cat "$HERE"/../driver/* "$HEADERS"/{.config,Module.symvers} |
    digest).ko
  [[ ! -e $DRIVER ]] || return 0
  cp -r "$HERE/../driver" "$WORK/driver"
  make -s -C "$HEADERS" M="$WORK/driver" modules >"$WORK/log" 2>&1 ||
    fail 3 "the driver does not build for Linux $RELEASE:"$'\n'"$(tail -40 "$WORK/log")"
  mv "$WORK/driver/weft_ib.ko" "$DRIVER"
}

# Sets INITRAMFS.
pack_initramfs() {
  local tree=$WORK/initramfs busybox modules module count=0 libraries
  busybox=$(command -v busybox)
  modprobe -C /dev/null -d "$ROOT" -S "$RELEASE" -a --show-depends "${EARLY_MODULES[@]}" \
    >"$WORK/modules" || fail 3 "Linux $RELEASE needs these, built in or not: ${EARLY_MODULES[*]}"
  mapfile -t modules < <(sed -n 's/^insmod \(.*[^ ]\) *$/\1/p' "$WORK/modules" | awk '!seen[$0]++')
  modules+=("$DRIVER")
  INITRAMFS=$CACHE/initramfs-$({
    stat -Lc '%n %s %y' "$busybox" "${modules[@]}"
    echo "$ROOT"
    cat "$HERE"/*
  } | digest)
  [[ ! -e $INITRAMFS ]] || return 0

  install -D "$busybox" "$tree/bin/busybox"
  mapfile -t libraries < <(ldd "$busybox" 2>/dev/null | grep -o '/[^ ]*' || true)
  ((${#libraries[@]} == 0)) || cp --parents "${libraries[@]}" "$tree"
  install "$HERE/init.sh" "$tree/init"
  for module in "${modules[@]}"; do
    install -D "$module" "$tree/modules/$((++count + 100))-${module##*/}"
  done
  realpath "$ROOT/lib/modules/$RELEASE" >"$tree/module-folder"
  (cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$WORK/packed"
  mv "$WORK/packed" "$INITRAMFS"
}

trap 'fail 3 "cannot prepare a guest in $CACHE"' ERR
check_programs
mkdir -p "$CACHE"
# Guests that start together wait for one of them to do the work.
exec 9>"$CACHE/lock"
flock 9
WORK=$(mktemp -d "$CACHE/work-XXXXXX")
trap 'rm -rf "$WORK"' EXIT
choose_kernel "$@"
build_driver
unpack_image
pack_initramfs
# Some virtual machines have a /dev/kvm with no help from the processor, and Linux hangs on it.
accelerators=tcg
if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then accelerators=kvm:tcg; fi
printf '%s\n' "$IMAGE" "$INITRAMFS" "$accelerators"
