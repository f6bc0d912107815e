"""What a run with programs in virtual time costs, on one core."""

import json
import os
import statistics
import tempfile
from pathlib import Path

from measure import measure, measure_pair

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/programs"
ROUNDS = 15
FURTHER_RUNS = 5

OPENSM = """fabric fattree radix=4
program sm on=host0 run="opensm"
expect subnet up
signal sm TERM
expect exit sm
"""
RPING = """fabric pair
sm start on=host0
expect subnet up
program server on=host1 run="rping -s -C 3"
sleep 1ms
program client on=host0 run="rping -c -a host1 -C 3"
expect exit client
expect exit server
"""


def one_round(weft: Path, scenario: Path, command: str, tree: Path) -> tuple[float, float, float]:
    """The seconds of a bring-up; and in such bring-ups, a process's first run and a further one."""
    before = measure_pair(tree, 4).seconds
    one, more = (
        measure(weft, "run", "-q", *[scenario] * count, "--allow", command).seconds
        for count in (1, 1 + FURTHER_RUNS)
    )
    pair = (before + measure_pair(tree, 4).seconds) / 2
    return pair, one / pair, (more - one) / FURTHER_RUNS / pair


def report(weft: Path, tree: Path) -> None:
    """`tree` is the fat tree of 16 hosts, for ibsim."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        path = Path(folder) / "bench.weft"
        for command, text in [("opensm", OPENSM), ("rping", RPING)]:
            path.write_text(text)
            rounds = [one_round(weft, path, command, tree) for _ in range(ROUNDS)]
            pair, alone, further = (statistics.median(row) for row in zip(*rounds, strict=True))
            print(
                f"a run of {command} in virtual time: {further:.2f} of a bring-up by ibsim and"
                f" OpenSM, which takes {pair * 1000:.0f} ms; {alone:.2f} with the start of weft"
            )
    cost = measure(weft, "run", "--json", EXAMPLES / "opensm-handover.weft", "--allow", "opensm")
    simulated = json.loads(cost.output)["scenarios"][0]["simulated_seconds"]
    print(f"OpenSM's failover and handovers: {simulated / cost.seconds:.0f} times real time")
    os.sched_setaffinity(0, cores)
