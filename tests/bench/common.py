"""What the parts of the benchmark share: the programs, their inputs, and how runs are compared."""

import os
import re
import statistics
import tempfile
from collections.abc import Callable
from functools import cache
from itertools import count
from pathlib import Path

from measure import Cost, measure

ROOT = Path(__file__).resolve().parents[2]
WEFT = Path(os.environ.get("WEFT", ROOT / "build/weft"))
INNER_LOOPS = WEFT.with_name("inner_loops")
FOLDER = tempfile.TemporaryDirectory(prefix="weft-bench-")
WORK = Path(FOLDER.name)
SCENARIO_NUMBERS = count()


def best(times: int, run: Callable[[], Cost]) -> Cost:
    """What else a machine does can only add time."""
    return min(run() for _ in range(times))


def ratio(slower: Callable[[], Cost], faster: Callable[[], Cost], rounds: int = 7) -> float:
    """The median of runs back to back, which a machine's drifting speed touches alike."""
    return statistics.median(slower().seconds / faster().seconds for _ in range(rounds))


def compare(name: str, slower: Callable[[], Cost], faster: Callable[[], Cost]) -> None:
    """Prints the median of three such pairs, by processor time."""
    pairs = [(slower().processor_seconds, faster().processor_seconds) for _ in range(3)]
    slow, fast = sorted(pairs, key=lambda pair: pair[0] / pair[1])[1]
    print(f"{name}: {slow:.2f} s against {fast:.2f} s; {slow / fast:.1f} times", flush=True)


@cache
def tree(radix: int) -> Path:
    """A fat tree in a file that ibsim loads too, with no LIDs in it."""
    measure(WEFT, "sm", "--fabric", f"fattree:radix={radix}", "--once", "--dump", WORK / "dump")
    path = WORK / f"tree{radix}.topo"
    path.write_text(re.sub(r"\blid \d+", "lid 0", (WORK / "dump/fabric.topo").read_text()))
    return path


def subnet(radix: int) -> tuple[str, ...]:
    return f"fabric fattree radix={radix}", "sm start on=host0", "expect subnet up"


def scenario(*lines: str) -> Path:
    path = WORK / f"bench{next(SCENARIO_NUMBERS)}.weft"
    path.write_text("\n".join(lines))
    return path


def replay(*lines: str) -> Callable[[], Cost]:
    path = scenario(*lines)
    return lambda: measure(WEFT, "run", "-q", path)
