"""Guests that are driven through a shell."""

import ctypes
import os
import re
import select
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

# Generous, as emulation on a busy machine is slow. A passing run never waits for it.
PATIENCE_SECONDS = 120
PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


@dataclass
class Finished:
    status: int
    output: str  # Standard output and standard error.


class Shell:
    """A process that evaluates each line of its input."""

    def __init__(self, name: str, process: "subprocess.Popen[bytes]") -> None:
        self.name = name
        self.process = process
        self.jobs = 0
        self.unread = b""

    def power_off(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            assert pipe
            pipe.close()

    def read_until(self, pattern: bytes) -> re.Match[bytes]:
        assert self.process.stdout
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (match := re.search(pattern, self.unread, re.DOTALL)):
            ready, _, _ = select.select([self.process.stdout], [], [],
                                        max(deadline - time.monotonic(), 0))
            more = os.read(self.process.stdout.fileno(), 65536) if ready else b""
            if not more:
                raise TimeoutError(f"{self.name} went silent after {self.unread!r}")
            self.unread += more
        self.unread = self.unread[match.end():]
        return match

    def run(self, command: str) -> Finished:
        assert self.process.stdin
        self.process.stdin.write(f'{{ {command}; }} </dev/null 2>&1; echo "[status $?]"\n'.encode())
        self.process.stdin.flush()
        match = self.read_until(rb"\A(.*?)\[status (\d+)\]\n")
        return Finished(int(match[2]), match[1].decode(errors="replace"))

    def check(self, command: str) -> str:
        finished = self.run(command)
        if finished.status != 0:
            raise AssertionError(f"'{command}' gave {finished.status}:\n{finished.output}")
        return finished.output

    def poll(self, condition: str) -> bool:
        """Whether the shell command `condition` came to succeed."""
        deadline = time.monotonic() + PATIENCE_SECONDS / 2
        while self.run(condition).status != 0:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True

    def start(self, command: str) -> "Job":
        self.jobs += 1
        return Job(self, command, f"/tmp/job{self.jobs}")


class Machine(Shell):
    """A guest with one Soft-RoCE port, on `cable`, a socket whose other end another one has."""

    def __init__(self, kernel: Path, initramfs: Path, cable: socket.socket, number: int) -> None:
        self.address = f"192.0.2.{number}"
        super().__init__(self.address, subprocess.Popen(
            ["qemu-system-x86_64", "-accel", "tcg", "-m", "512", "-nodefaults", "-no-reboot",
             "-display", "none", "-serial", "stdio", "-kernel", kernel, "-initrd", initramfs,
             "-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off nokaslr no_timer_check"
             " cryptomgr.notests ipv6.disable=1",
             "-netdev", f"socket,id=cable,fd={cable.fileno()}",
             "-device", f"virtio-net-pci,netdev=cable,romfile=,mac=02:00:00:00:00:{number:02x}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[cable.fileno()],
            preexec_fn=die_with_parent))

    def bring_up(self) -> None:
        self.read_until(rb"guest is up\n")
        self.check("modprobe -a virtio_pci virtio_net crc32_generic rdma_rxe ib_umad"
                   f" && ip address add {self.address}/24 dev eth0 && ip link set eth0 up"
                   " && rdma link add rxe0 type rxe netdev eth0")


class Job:
    """A program in the background of a Shell."""

    def __init__(self, machine: Shell, command: str, log: str) -> None:
        self.machine = machine
        self.log = log
        self.pid = int(machine.check(f"{command} >{log} 2>&1 & echo $!"))

    def output(self) -> str:
        return self.machine.check(f"cat {self.log}")

    def await_output(self, text: str) -> None:
        if not self.machine.poll(f"grep -q '{text}' {self.log}"):
            raise AssertionError(f"no '{text}' in:\n{self.output()}")

    def send_signal(self, name: str) -> None:
        self.machine.run(f"kill -{name} {self.pid}")

    def wait(self) -> Finished:
        if not self.machine.poll(f"! kill -0 {self.pid}"):
            self.send_signal("KILL")
        return Finished(self.machine.run(f"wait {self.pid}").status, self.output())

    def kill(self) -> None:
        self.machine.run(f"kill -KILL {self.pid} && wait {self.pid}")
