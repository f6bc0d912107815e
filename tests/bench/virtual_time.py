"""What a run with programs in virtual time costs, on one core."""

import json
import os
import statistics
import tempfile
from pathlib import Path

from measure import measure, measure_pair

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/programs"
ROUNDS = 9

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


def report(weft: Path, tree: Path) -> None:
    """`tree` is the fat tree of 16 hosts, for ibsim."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        path = Path(folder) / "bench.weft"
        for command, text in [("opensm", OPENSM), ("rping", RPING)]:
            path.write_text(text)
            pairs = [
                (measure(weft, "run", "-q", path, "--allow", command), measure_pair(tree, 4))
                for _ in range(ROUNDS)
            ]
            ratio = statistics.median(ours.seconds / theirs.seconds for ours, theirs in pairs)
            print(
                f"a run of {command} in virtual time: {ratio:.2f} of a bring-up by ibsim and OpenSM"
                f" (at best {min(ours.seconds for ours, _ in pairs) * 1000:.0f} ms"
                f" and {min(theirs.seconds for _, theirs in pairs) * 1000:.0f} ms)"
            )
    cost = measure(weft, "run", "--json", EXAMPLES / "opensm-handover.weft", "--allow", "opensm")
    simulated = json.loads(cost.output)["scenarios"][0]["simulated_seconds"]
    print(f"OpenSM's failover and handovers: {simulated / cost.seconds:.0f} times real time")
    os.sched_setaffinity(0, cores)
