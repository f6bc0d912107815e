"""Runs the docs' commands that need a build, root, real ports or Slurm, in a copy of the checkout.

The build at hand stands for each that they would make, and a simulated fabric for real ports.
"""

import re
import shutil
import subprocess
import threading
import unittest
from collections.abc import Iterable

from desk import BUILD, ROOT, Desk, fenced_blocks

IS_FUZZING_BUILD = (BUILD / "fuzz").is_file()
PATIENCE_SECONDS = 60
PLACEHOLDERS = {
    "NAME": "free-of-id-0",
    "[PART...]": "inner-loops",
    "[TARGET...]": "log --runs 10",
    "TARGET": "topology",
    "FILE": "cluster.topo",
}
STAND_INS = {
    # What a test may not do to its machine is only rehearsed.
    "sudo": """case $1 in
        apt-get) exec "$@" --simulate ;;
        modprobe) grep -qw "$2" tests/interop/guest/machine.py ;;  # The guests load it.
        *) exec weft exec --fabric fattree:radix=4 -- "$@" ;;
        esac""",
    "cmake": """case " $* " in
        *" --target "*) exec /usr/bin/cmake --build "$WEFT_BUILD" "${@:3}" ;;
        *" --preset "*) /usr/bin/cmake -S "$WEFT_ROOT" --list-presets |
            grep -qF "\\"$(sed 's/.*--preset \\([^ ]*\\).*/\\1/' <<<"$*")\\"" ;;
        *) exec /usr/bin/cmake "$@" ;;
        esac""",
    # The first task of an array, cut short.
    "sbatch": """while [[ $1 == --* ]]; do shift; done
        SLURM_ARRAY_TASK_ID=0 "$@" --time 100ms >&2 && echo 1""",
}


class Shell(Desk):
    def setUp(self) -> None:
        super().setUp()
        shutil.copy(ROOT / "dev", self.folder)
        (self.folder / "scenarios").symlink_to(ROOT / "scenarios")
        (self.folder / "tests").symlink_to(ROOT / "tests")
        for folder in ("bin", "build", "traces"):
            (self.folder / folder).mkdir()
        for name in ("weft", "CPackConfig.cmake", "cmake_install.cmake"):
            (self.folder / "build" / name).symlink_to(BUILD / name)
        for name in ("edit", "sanitize"):
            (self.folder / "build" / name).symlink_to(BUILD)
        for name, script in STAND_INS.items():
            (self.folder / "bin" / name).write_text(f"#!/bin/bash\n{script}\n")
            (self.folder / "bin" / name).chmod(0o755)
        self.environment |= {
            "PATH": f"{self.folder}/bin:{ROOT}/packaging:{self.environment['PATH']}",
            "HOME": str(self.folder),
            "WEFT_BUILD": str(BUILD),
            "WEFT_ROOT": str(ROOT),
            "BENCHMARK_FILTER": "Hop",
        }
        self.do("weft", "sm", "--fabric", "pair", "--once", "--dump", ".")
        (self.folder / "fabric.topo").rename(self.folder / "cluster.topo")

    def check_daemon(self, command: str, reload: str = "") -> None:
        with subprocess.Popen(
            ["bash", "-c", f"exec {command}"],
            cwd=self.folder,
            env=self.environment,
            stderr=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            text=True,
        ) as daemon:
            log: Iterable[str] = daemon.stderr or []
            watchdog = threading.Timer(PATIENCE_SECONDS, daemon.terminate)
            watchdog.start()
            try:
                self.assertTrue(any("subnet up" in line for line in log))
                if reload:
                    self.do("bash", "-c", reload.replace("$MAINPID", str(daemon.pid)))
                    self.assertTrue(any("sweeping" in line for line in log))
            finally:
                watchdog.cancel()
                daemon.terminate()
            daemon.communicate()
            self.assertEqual(daemon.returncode, 0)

    def check_two_hosts(self, text: str) -> None:
        """The model's ports have no verbs. host1 gets LID 2."""
        server, client = re.findall(r"\$ +sudo (.*)", text)
        script = f"""WEFT_NODE=host1 {server} --no-verbs &>server.log &
            until grep -q listening server.log; do kill -0 $!; sleep 0.1; done
            {client} --no-verbs
            wait $!"""
        fabric = ["weft", "exec", "--fabric", "pair", "--sm", "--"]
        self.do(*fabric, "timeout", str(PATIENCE_SECONDS), "bash", "-ec", script)

    def check_line(self, line: str) -> None:
        command = line.partition("#")[0].strip()
        for placeholder, value in PLACEHOLDERS.items():
            command = command.replace(placeholder, value)
        command = command.replace(" build free", " build/edit free")
        if command.startswith("./dev test"):
            return  # That is what runs this test.
        if command.endswith("sm --backend umad"):
            self.check_daemon(command)
        else:
            self.do("bash", "-ec", command)

    def test_the_systemd_unit(self) -> None:
        text = (ROOT / "packaging/weft-sm.service").read_text()
        unit = dict(re.findall(r"(?m)^(\w+)=(.*)", text))
        self.environment["WEFT_SM_FLAGS"] = "-p 5"
        self.check_daemon(unit["ExecStart"].replace("/usr/bin/", "sudo "), unit["ExecReload"])

    def test_every_block(self) -> None:
        for page, kind, _, text in fenced_blocks():
            if kind != "shell" or ("fuzz" in text) != IS_FUZZING_BUILD:
                continue
            with self.subTest(page=page.name, block=text[:50]):
                if text.startswith("first$"):
                    self.check_two_hosts(text)
                else:
                    for line in text.splitlines():
                        self.check_line(line)


if __name__ == "__main__":
    unittest.main()
