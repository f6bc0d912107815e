"""Makes the initramfs of a guest with Soft-RoCE, which is on no fabric of Weft's."""

import os
import re
import shutil
import subprocess
from pathlib import Path

MODULES = ["virtio_pci", "virtio_net", "crc32_generic", "rdma_rxe", "ib_umad", "rdma_ucm"]
# libibverbs loads its provider by name, so ldd does not show it.
PROVIDER_FOLDER = Path("/usr/lib/x86_64-linux-gnu/libibverbs")
PROVIDER_CONFIG = Path("/etc/libibverbs.d/rxe.driver")
PREPARE = Path(__file__).resolve().parents[3] / "programs/guest/boot/prepare.sh"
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


def add_kernel(root: Path) -> Path:
    """Returns the kernel that `weft guest` boots, and puts the modules that we need under root."""
    kernel, initramfs, _ = output_of(PREPARE).splitlines()
    folder = Path(output_of("cpio", "--quiet", "-i", "--to-stdout", "-F", initramfs,
                            "module-folder").strip())
    release = folder.name
    needed = output_of("modprobe", "-d", folder.parents[2], "-S", release, "-a", "--show-depends",
                       *MODULES)
    indexes = [folder / f"modules.{name}" for name in ["order", "builtin", "builtin.modinfo"]]
    for file in [*map(Path, re.findall(r"^insmod (\S+)", needed, re.MULTILINE)), *indexes]:
        copy(file, root / "lib/modules" / release / file.name)
    output_of("depmod", "-b", root, release)
    return Path(kernel)


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def build(folder: Path, programs: list[Path], data: list[Path]) -> tuple[Path, Path]:
    """Returns the kernel, and an initramfs in `folder` whose console takes shell commands.

    The folders of `data` appear at the top of its tree.
    """
    root = folder / "root"
    kernel = add_kernel(root)
    copy(Path(str(find_program("busybox"))), root / "bin/busybox")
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
    return kernel, initramfs
