"""A `weft exec` of a test's own, and the stock programs that run on it. None of them is root."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("WEFT_BUILD", Path(__file__).resolve().parents[2] / "build"))
NOBODY = 65534
PATIENCE_SECONDS = 120  # Long enough for a busy machine; a test that passes never waits it out.
AS_USER: dict[str, Any] = (
    {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
)


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


class Program:
    """Runs in the background, and leads a process group."""

    def __init__(self, words: list[str], folder: Path, environment: dict[str, str]) -> None:
        self.words = words
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self.log = Path(log.name)
            self.process = subprocess.Popen(
                words, cwd=folder, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log,
                start_new_session=True, **AS_USER)

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def running(self) -> bool:
        return self.process.poll() is None

    def wait_until(self, condition: Callable[[], bool]) -> None:
        eventually(lambda: condition() or not self.running())
        assert condition(), f"{self.words}:\n{self.output()[-4000:]}"

    def wait_for(self, text: str, count: int = 1) -> None:
        self.wait_until(lambda: self.output().count(text) >= count)

    def listens_by_tcp(self) -> bool:
        try:
            files = {os.readlink(fd) for fd in Path(f"/proc/{self.process.pid}/fd").iterdir()}
        except OSError:  # It has closed one meanwhile.
            return False
        rows = (row.split() for table in Path("/proc/net").glob("tcp*")
                for row in table.read_text().splitlines())
        return any(row[3] == "0A" and f"socket:[{row[9]}]" in files for row in rows)

    def status(self) -> int:
        assert self.process.stdin
        self.process.stdin.close()
        self.wait_until(lambda: not self.running())
        return self.process.returncode

    def succeeds(self) -> str:
        assert self.status() == 0, f"{self.words}: {self.status()}\n{self.output()[-4000:]}"
        return self.output()

    def kill(self) -> None:
        if self.running():
            os.killpg(self.process.pid, signal.SIGKILL)
        self.status()


class FabricTest(unittest.TestCase):
    """Weft is laid out as it is installed, since that user may not be able to read the build."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="weft-test-")))
        if AS_USER:
            os.chown(self.folder, NOBODY, NOBODY)
        self.libraries = self.folder / "lib/weft"
        shutil.copytree(BUILD / "lib/weft", self.libraries, symlinks=True)
        shutil.copy(BUILD / "libweft_simgrid.so", self.libraries)
        (self.folder / "bin").mkdir()
        shutil.copy(BUILD / "weft", self.folder / "bin")
        self.environment = {
            "PATH": f"{self.folder}/bin:/usr/bin:/bin",
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "WEFT_OPENSM_DIR": str(self.folder),
        }

    def start(self, command: str, node: str = "") -> Program:
        program = Program(shlex.split(command), self.folder,
                          {**self.environment, "WEFT_NODE": node})
        self.addCleanup(program.kill)
        return program

    def do(self, command: str, node: str = "") -> str:
        return self.start(command, node).succeeds()

    def console(self, line: str) -> None:
        self.do(f"weft console {shlex.quote(line)}")

    def start_fabric(self, flags: str = "--fabric star:hosts=4 --sm") -> None:
        """Programs that are started from now on run on it."""
        self.weft = self.start(f"weft exec -v {flags} -- sh -c 'env > variables; echo ready; cat'")
        self.weft.wait_for("ready\n")
        lines = (self.folder / "variables").read_text().splitlines()
        self.environment = dict(line.split("=", 1) for line in lines)

    def stop_fabric(self) -> None:
        self.assertNotIn("invariant broken", self.weft.succeeds())

    def start_opensm(self, option: str) -> Program:
        """A configuration of its own keeps this machine's out."""
        (self.folder / "partitions.conf").write_text("Default=0x7fff,ipoib:ALL=full;\n")
        (self.folder / "opensm.conf").write_text(
            "log_file opensm.log\ndump_files_dir .\npartition_config_file partitions.conf\n"
            f"{option}\n")
        opensm = self.start("opensm -F opensm.conf", "host0")
        self.console(f"expect subnet up within={PATIENCE_SECONDS}s")
        return opensm

    def start_server(self, command: str, node: str = "host1") -> Program:
        """Returns when it listens, by TCP or by rdma_cm."""
        def listeners() -> int:
            return self.weft.output().count("a program listens")

        before = listeners()
        server = self.start(command, node)
        server.wait_until(lambda: server.listens_by_tcp() or listeners() > before)
        return server

    def pair(self, server_command: str, client_arguments: str = "host1") -> str:
        """Runs a program on host1, and again as its client on host2, whose output it returns."""
        server = self.start_server(server_command)
        output = self.do(f"{server_command} {client_arguments}", "host2")
        server.succeeds()
        return output
