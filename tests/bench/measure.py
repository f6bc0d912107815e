"""Times one command, or ibsim with OpenSM, and takes its peak memory."""

import os
import re
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float
    output: str
    processor_seconds: float = 0


def processor_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*command: str | Path) -> Cost:
    # The kernel counts a child's memory from before its exec, so `time` stands between us and it.
    with tempfile.NamedTemporaryFile("r") as peak:
        start, used = time.perf_counter(), processor_seconds_of_children()
        result = subprocess.run(
            ["time", "-f", "%M", "-o", peak.name, *command],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise RuntimeError(f"{command} failed:\n{result.stderr}")
        used = processor_seconds_of_children() - used
        return Cost(seconds, int(peak.read()) / 1024, result.stdout, used)


def peak_of(pid: int) -> float:
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) / 1024 if peak else 0


def measure_pair(topology: Path, radix: int, *flags: str) -> Cost:
    """From the topology file to SUBNET UP. The output is OpenSM's log."""
    switches, hosts = 5 * radix * radix // 4, radix**3 // 4
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as name:
        environment = {
            **os.environ,
            "IBSIM_SOCKNAME": Path(name).name,
            "OSM_TMP_DIR": name,
            "OSM_CACHE_DIR": name,
            "PATH": os.environ["PATH"] + ":/usr/sbin",
        }

        def start(*command: str | Path) -> subprocess.Popen[str]:
            return subprocess.Popen(
                command,
                cwd=name,
                env=environment,
                text=True,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )

        def await_line(process: subprocess.Popen[str], text: str) -> str:
            lines = []
            for line in process.stdout or []:
                lines.append(line)
                if text in line:
                    return "".join(lines)
            raise RuntimeError(f"{process.args!r} ended without '{text}'")

        began, used = time.perf_counter(), processor_seconds_of_children()
        running = [
            start(
                "stdbuf",
                "-oL",
                "ibsim",
                "-s",
                f"-N{switches + hosts + 1}",
                f"-S{switches + 1}",
                f"-P{switches * (radix + 1) + 2 * hosts + 2}",
                topology,
            )
        ]
        try:
            await_line(running[0], "Network simulator ready")
            running.append(
                start("ibsim-run", "opensm", "-R", "ftree", "-f", "stdout", "-d2", *flags)
            )
            log = await_line(running[1], "SUBNET UP")
            seconds = time.perf_counter() - began
            megabytes = sum(peak_of(process.pid) for process in running)
        finally:
            for process in reversed(running):
                process.kill()
                process.wait()
        return Cost(seconds, megabytes, log, processor_seconds_of_children() - used)
