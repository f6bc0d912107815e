"""A served fabric, with programs beside it and guests on it that take shell commands."""

import os
import select
import subprocess
from pathlib import Path

from machine import PATIENCE_SECONDS, Shell, die_with_parent


class Guest(Shell):
    """A `weft guest` whose command is a shell."""

    def __init__(self, fabric: "Fabric", node: str) -> None:
        loop = 'echo "guest is up"; while read -r command; do eval "$command"; done'
        self.node = node
        super().__init__(node, subprocess.Popen(
            [fabric.weft, "guest", "--on", node, "--", "sh", "-c", loop], env=fabric.environment,
            cwd=fabric.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, preexec_fn=die_with_parent))

    def await_boot(self) -> None:
        self.read_until(rb"guest is up\n")

    def start_ipoib(self, address: str) -> None:
        self.address = address
        self.check(f"modprobe -a ib_ipoib rdma_ucm && ip address add {address}/24 dev ib0"
                   " && ip link set ib0 up")
        assert self.poll("grep -q 1 /sys/class/net/ib0/carrier"), "IPoIB did not join its group"

    def end(self, last_command: str) -> tuple[int, str]:
        """Returns the status of `weft guest`, and all that it has written since the last call."""
        output, _ = self.process.communicate(f"{last_command}\n".encode(), PATIENCE_SECONDS)
        return self.process.returncode, (self.unread + output).decode(errors="replace")


class Fabric:
    def __init__(self, weft: Path, folder: Path, *flags: str) -> None:
        self.weft = weft
        self.folder = folder
        self.server = subprocess.Popen(
            [weft, "exec", *flags, "--", "sh", "-c", "env -0; echo; exec cat"], cwd=folder,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=die_with_parent)
        assert self.server.stdout
        text = b""
        while not text.endswith(b"\0\n"):
            ready, _, _ = select.select([self.server.stdout], [], [], PATIENCE_SECONDS)
            more = os.read(self.server.stdout.fileno(), 65536) if ready else b""
            assert more, "the fabric did not start"
            text += more
        self.environment = dict(entry.split("=", 1) for entry in os.fsdecode(text).split("\0")[:-1])

    def stop(self) -> None:
        self.server.communicate()

    def start(self, node: str, *command: str | Path) -> "subprocess.Popen[str]":
        """Runs a program of this machine on the node, through Weft's own libraries."""
        return subprocess.Popen(
            command, env={**self.environment, "WEFT_NODE": node}, cwd=self.folder, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            preexec_fn=die_with_parent)

    def attempt(self, node: str, *command: str | Path) -> tuple[int, str]:
        process = self.start(node, *command)
        output, _ = process.communicate(timeout=5 * PATIENCE_SECONDS)
        return process.returncode, output

    def check(self, node: str, *command: str | Path) -> str:
        status, output = self.attempt(node, *command)
        assert status == 0, f"{command} gave {status}:\n{output}"
        return output

    def console(self, *lines: str) -> None:
        for line in lines:
            self.check("", self.weft, "console", line)

    def await_subnet(self, master: str) -> None:
        self.console(f"expect sm on={master} state=MASTER within={PATIENCE_SECONDS}s",
                     f"expect subnet up within={PATIENCE_SECONDS}s")
