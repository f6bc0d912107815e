#!/usr/bin/env python3
"""Compare the link load of Weft's `auto` with that of OpenSM's ftree and dfsssp.

Each fabric is a fat tree with a share of its inter-switch cables cut at random. OpenSM routes it
on ibsim, and `weft check` judges all the tables. Prints a Markdown table, and exits with 1 if
`auto` has a finding, or a busier link than the better of OpenSM's engines.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Verdict = dict[str, Any]
End = tuple[str, str]

NODE = re.compile(r'(?:Switch|Ca)\s+\d+\s+"([^"]+)"')
CABLE = re.compile(r'\[(\d+)\]\s*"(S-[^"]+)"\[(\d+)\]')
ENGINES = ("ftree", "dfsssp")
TIMEOUT_S = 1800


def cut(topology: str, percent: int, rng: random.Random) -> tuple[str, int]:
    """Return the topology without that share of its cables between switches, and their number."""
    lines: list[tuple[str, tuple[End, ...]]] = []
    node = ""
    for line in topology.splitlines(keepends=True):
        if heading := NODE.match(line):
            node = heading[1]
        match = CABLE.match(line) if node.startswith("S-") else None
        ends = sorted([(node, match[1]), (match[2], match[3])]) if match else []
        lines.append((line, tuple(ends)))
    cables = sorted({cable for _, cable in lines if cable})
    gone = set(rng.sample(cables, len(cables) * percent // 100))
    return "".join(line for line, cable in lines if cable not in gone), len(gone)


def check(weft: str, fabric: Path, *flags: str) -> Verdict:
    command = [weft, "check", "--json", "--fabric", str(fabric), *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(done.stderr)
    verdict: Verdict = json.loads(done.stdout)
    return verdict


def route_with_opensm(fabric: Path, engine: str, folder: Path) -> bool:
    """Leave opensm-lfts.dump in `folder`. Return whether OpenSM used `engine` itself."""
    folder.mkdir()
    env = os.environ | {
        "IBSIM_SOCKNAME": f"weft-bench-{os.getpid()}",
        "OSM_TMP_DIR": str(folder),
        "OSM_CACHE_DIR": str(folder),
    }
    log = folder / "opensm.log"
    limits = ["-N", "20000", "-S", "4000", "-P", "200000"]
    with (folder / "ibsim.log").open("w") as out:
        simulator = subprocess.Popen(
            ["ibsim", "-s", "-n", *limits, str(fabric)], env=env, stdout=out, stderr=out
        )
        try:
            while f"@{env['IBSIM_SOCKNAME']}:ctl" not in Path("/proc/net/unix").read_text():
                if simulator.poll() is not None:
                    sys.exit((folder / "ibsim.log").read_text())
                time.sleep(0.1)
            opensm = ["ibsim-run", "opensm", "--once", "-R", engine, "-D", "0x43", "-f", str(log)]
            if engine == "dfsssp":
                opensm.append("--qos")
            subprocess.run(opensm, env=env, stdout=out, stderr=out, check=True, timeout=TIMEOUT_S)
        finally:
            simulator.kill()
            simulator.wait()
    return f"{engine} tables configured" in log.read_text(errors="replace")


def compare(weft: str, fabric: Path) -> tuple[list[str], bool]:
    """Return a row's cells, and whether `auto` is sound and no worse."""
    ours = check(weft, fabric)
    cells = [str(ours["max_link_load"]) + ("" if ours["passed"] else " (findings)")]
    passed = bool(ours["passed"])
    for engine in ENGINES:
        folder = fabric.with_suffix(f".{engine}")
        used = route_with_opensm(fabric, engine, folder)
        theirs = check(weft, fabric, "--tables", str(folder / "opensm-lfts.dump"))
        notes = [] if used else ["minhop"]
        if theirs["unreachable_pairs"]:
            notes.append(f"{theirs['unreachable_pairs']} unreachable")
        else:
            passed &= ours["max_link_load"] <= theirs["max_link_load"]
        cells.append(str(theirs["max_link_load"]) + (f" ({', '.join(notes)})" if notes else ""))
        shutil.rmtree(folder)
    return cells, passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", default="build/weft")
    parser.add_argument("--radix", type=int, nargs="+", default=[4, 6, 10])
    parser.add_argument("--percent", type=int, nargs="+", default=[0, 2, 5, 10])
    parser.add_argument("--seed", type=int, nargs="+", default=[1])
    flags = parser.parse_args()
    for program in (flags.weft, "ibsim", "ibsim-run", "opensm"):
        if not shutil.which(program):
            parser.error(f"{program} is not installed or built")

    print("| Radix | Cables cut | `auto` | OpenSM ftree | OpenSM dfsssp |\n|---|---|---|---|---|")
    all_passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for radix in flags.radix:
            dump = ["sm", "--fabric", f"fattree:radix={radix}", "--once", "--dump", scratch]
            subprocess.run([flags.weft, *dump], capture_output=True, check=True)
            # With no LIDs in the file, each SM assigns its own.
            whole = re.sub(r"\blid \d+", "lid 0", Path(scratch, "fabric.topo").read_text())
            for percent, seed in ((p, s) for p in flags.percent for s in flags.seed):
                fabric = Path(scratch, "cut.topo")
                rng = random.Random(f"{radix} {percent} {seed}")
                while True:  # Until the cuts leave the fabric in one piece.
                    damaged, count = cut(whole, percent, rng)
                    fabric.write_text(damaged)
                    if not check(flags.weft, fabric, "--routing", "minhop")["unreachable_pairs"]:
                        break
                cells, passed = compare(flags.weft, fabric)
                all_passed &= passed
                print(f"| {radix} | {count} ({percent}%) | {' | '.join(cells)} |", flush=True)
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
