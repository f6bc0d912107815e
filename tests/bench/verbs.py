"""How fast stock verbs programs move real data on a simulated fabric, by the wall clock."""

import re
import subprocess
import time
from pathlib import Path

# The client is refused until the server listens.
PAIR = """WEFT_NODE=host1 "$@" >/dev/null &
until WEFT_NODE=host0 "$@" host1 2>/dev/null; do kill -0 $! && sleep 0.2 || exit 1; done; wait"""


def output_of_pair(weft: Path, *command: str) -> str:
    return subprocess.run(
        [weft, "exec", "--fabric", "pair", "--sm", "--", "sh", "-c", PAIR, "sh", *command],
        stdout=subprocess.PIPE, text=True, check=True).stdout


def copy_rate() -> float:
    """Gigabytes a second of a plain copy that no cache holds."""
    source, target = bytes(range(256)) * 2**20, bytearray(b"\1") * 2**28
    start = time.perf_counter()
    memoryview(target)[:] = source
    return len(source) / (time.perf_counter() - start) / 1e9


def report(weft: Path) -> None:
    copying = copy_rate()
    print(f"a plain copy of memory: {copying:.1f} GB/s")
    for size, count in ((2, 50_000), (2**16, 30_000), (2**20, 3_000)):
        output = output_of_pair(
            weft, "ib_write_bw", "-F", "--report_gbits", "-s", str(size), "-n", str(count))
        gigabits, millions = map(float, re.findall(r"(\S+)\s+(\S+)\s*\n-+\s*$", output)[0])
        print(f"ib_write_bw, {size} bytes: {gigabits / 8:.2f} GB/s ({gigabits / 8 / copying:.2f} of"
              f" the copy), {1 / millions:.1f} us a message")
    output = output_of_pair(weft, "ibv_rc_pingpong", "-s", "8", "-n", "10000")
    print("ibv_rc_pingpong, 8 bytes:", re.findall(r"(\S+) usec/iter", output)[0], "us a round trip")
