"""Makes a guest's kernel and initramfs from Debian packages. Nothing is installed on the host."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

MODULES = ["virtio_pci", "virtio_net", "crc32_generic", "rdma_rxe", "ib_umad", "rdma_ucm"]
# libibverbs loads its provider by name, so ldd does not show it.
PROVIDER_FOLDER = Path("/usr/lib/x86_64-linux-gnu/libibverbs")
PROVIDER_CONFIG = Path("/etc/libibverbs.d/rxe.driver")
SEARCH_PATH = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
stty -echo -onlcr
echo "guest is up"
while read -r command; do eval "$command"; done
"""


def find_program(name: str) -> str | None:
    return shutil.which(name, path=SEARCH_PATH)


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, env={**os.environ, "PATH": SEARCH_PATH, "LC_ALL": "C"},
                          check=True, stdout=subprocess.PIPE, text=True).stdout


def download(folder: Path, apt_options: list[str]) -> None:
    depends = output_of("apt-cache", *apt_options, "depends", "linux-image-amd64")
    kernels = re.findall(r"Depends: (linux-image-\S+)", depends)
    output_of("apt-get", *apt_options, "-qq", "download", "busybox-static",
              *(kernels[:1] or ["linux-image-amd64"]), cwd=folder)


def unpack_packages(work: Path) -> Path:
    """Returns a tree that holds the kernel, the modules that a guest needs, and busybox."""
    try:
        download(work, [])
    except subprocess.CalledProcessError:
        # The host's package lists are missing or out of date. Lists of our own need no root.
        (work / "lists/partial").mkdir(parents=True)
        options = ["-o", f"Dir::State::Lists={work}/lists", "-o", f"Dir::Cache={work}"]
        subprocess.run(["apt-get", *options, "-qq", "update"], check=False)
        download(work, options)
    full, kept = work / "full", work / "kept"
    for package in work.glob("*.deb"):
        output_of("dpkg", "-x", package, full)
    if not (full / "lib").exists():
        (full / "lib").symlink_to("usr/lib")
    kernel = next(full.glob("boot/vmlinuz-*"))
    release = kernel.name.removeprefix("vmlinuz-")
    copy(kernel, kept / "vmlinuz")
    copy(next(full.glob("**/bin/busybox")), kept / "root/bin/busybox")
    output_of("depmod", "-b", full, release)
    needed = output_of("modprobe", "-d", full, "-S", release, "-a", "--show-depends", *MODULES)
    for module in re.findall(r"^insmod (\S+)", needed, re.MULTILINE):
        copy(Path(module), kept / "root/lib/modules" / release / Path(module).name)
    for index in ["modules.order", "modules.builtin", "modules.builtin.modinfo"]:
        copy(full / "lib/modules" / release / index, kept / "root/lib/modules" / release / index)
    output_of("depmod", "-b", kept / "root", release)
    return kept


def cached_packages() -> Path:
    """Downloads once for each user. Remove the folder to move to a newer kernel."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft"
    kept = cache / "guest"
    if not kept.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            unpacked = unpack_packages(Path(work))
            if not kept.exists():
                unpacked.rename(kept)
    return kept


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def build(folder: Path, programs: list[Path], data: list[Path]) -> tuple[Path, Path]:
    """Returns the kernel, and an initramfs in `folder` whose console takes shell commands.

    The folders of `data` appear at the top of its tree.
    """
    packages = cached_packages()
    root = folder / "root"
    shutil.copytree(packages / "root", root)
    for source in data:
        shutil.copytree(source, root / source.name)
    for name in ["proc", "sys", "dev", "tmp"]:
        (root / name).mkdir()
    provider = next(PROVIDER_FOLDER.glob("librxe-*.so"))
    libraries = re.findall(r"(/\S+) \(0x", output_of("ldd", provider, *programs))
    for file in {provider, PROVIDER_CONFIG, *map(Path, libraries)}:
        copy(file, root / file.relative_to("/"))
    for program in programs:
        copy(program, root / "usr/bin" / program.name)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)

    initramfs = folder / "initramfs"
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", initramfs],
                   cwd=root, input=names, text=True, check=True)
    return packages / "vmlinuz", initramfs
