#!/usr/bin/env python3
"""Runs Weft and ibsim with OpenSM in turn, and prints the ratios of docs/performance.md."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from measure import Cost, measure, measure_pair

ROOT = Path(__file__).resolve().parents[2]
WEFT = ROOT / "build/weft"
INNER_LOOPS = ROOT / "build/inner_loops"
FOLDER = tempfile.TemporaryDirectory(prefix="weft-bench-")
WORK = Path(FOLDER.name)


def best(times: int, run: Callable[[], Cost]) -> Cost:
    """What else a machine does can only add time."""
    return min(run() for _ in range(times))


@cache
def tree(radix: int) -> Path:
    """The same file for both sides, with no LIDs in it."""
    path = WORK / f"tree{radix}.topo"
    path.write_text(measure(ROOT / "../shared/tools/fattree", str(radix)).output)
    return path


def scenario(*lines: str) -> Path:
    path = WORK / "bench.weft"
    path.write_text("\n".join(lines))
    return path


@cache
def ours(radix: int) -> Cost:
    return best(
        5 if radix < 56 else 2,
        lambda: measure(WEFT, "sm", "--fabric", tree(radix), "--once", "--json"),
    )


@cache
def theirs(radix: int) -> Cost:
    return best(5 if radix < 24 else 1, lambda: measure_pair(tree(radix), radix))


def bring_up() -> None:
    for radix in (4, 16, 24, 36):
        we, they = ours(radix), theirs(radix)
        print(
            f"radix {radix}: weft {we.seconds:.3f} s, {we.megabytes:.0f} MB; the pair "
            f"{they.seconds:.3f} s, {they.megabytes:.0f} MB; {they.seconds / we.seconds:.1f} times "
            f"as fast, in {we.megabytes / they.megabytes:.2f} of the memory"
        )


def scale() -> None:
    def entries(radix: int) -> int:
        found = json.loads(ours(radix).output)
        return int(found["switches"] * (found["switches"] + found["hosts"]))

    print(
        f"radix 56: {ours(56).seconds:.1f} s, {ours(56).megabytes:.0f} MB; from radix 24, "
        f"{ours(56).seconds / ours(24).seconds:.0f} times the time for "
        f"{entries(56) / entries(24):.0f} times the table entries"
    )


def repair() -> None:
    trace = WORK / "repair.trace"
    for cable in ("core0:1", "leaf0-0:36"):
        measure(
            WEFT,
            "run",
            "-q",
            "--trace",
            trace,
            scenario(
                "fabric fattree radix=36",
                "sm start on=host0 sweep=10min",
                "sleep 20s",
                f"link down {cable}",
                "sleep 5s",
                "expect subnet up within=0s",
            ),
        )
        smps = measure(
            WEFT,
            "trace",
            "show",
            trace,
            "--from",
            "20s",
            "--until",
            "25s",
            "--type",
            "SubnGet.*",
            "--type",
            "SubnSet.*",
        ).output.count("\n")
        whole = json.loads(ours(36).output)["mads"]
        print(
            f"radix 36, {cable} pulled: {smps} SMPs, 1/{whole / smps:.0f} of the bring-up's {whole}"
        )
    log = measure_pair(tree(36), 36, "-D", "0x07").output

    def logged(text: str) -> float:
        stamps = [
            float(hour) * 3600 + float(minute) * 60 + float(f"{second}.{micro}")
            for hour, minute, second, micro in re.findall(
                rf"(\d\d):(\d\d):(\d\d) (\d{{6}}) .*{text}", log
            )
        ]
        return stamps[0]

    routing = (logged("FatTree routing is done") - logged("Starting FatTree routing")) % 86400
    timed = measure(
        INNER_LOOPS,
        "--benchmark_filter=Repair",
        "--benchmark_format=json",
        "--benchmark_repetitions=3",
    )
    seconds = statistics.median(
        run["real_time"] / 1000 for run in json.loads(timed.output)["benchmarks"][:3]
    )
    print(
        f"its new tables: weft {seconds:.2f} s, OpenSM's ftree {routing:.2f} s; "
        f"{routing / seconds:.1f} times as fast"
    )


def explore() -> None:
    runs = 1000
    one, two = (
        best(
            3,
            lambda: measure(
                WEFT, "explore", "--fabric", tree(4), "--seeds", f"1:{runs}", "--jobs", jobs
            ),
        )
        for jobs in ("1", "2")
    )
    print(
        f"explore on radix 4: {runs / one.seconds:.0f} runs a second, "
        f"{runs / one.seconds * theirs(4).seconds:.1f} in the pair's {theirs(4).seconds:.3f} s; "
        f"two jobs give {one.seconds / two.seconds:.2f} times one"
    )


def long_runs() -> None:
    def run(*lines: str, flags: tuple[str | Path, ...] = ()) -> Cost:
        path = scenario("fabric fattree radix=4", "sm start on=host0", "expect subnet up", *lines)
        return best(3, lambda: measure(WEFT, "run", "-q", path, *flags))

    def storm(count: int, *flags: str | Path) -> Cost:
        return run(
            "listen server on=host15 service=1 backlog=1000000",
            f"connect storm on=host1 to=host15 service=1 count={count // 2}",
            f"connect other on=host7 to=host15 service=1 count={count // 2}",
            "expect state storm.* ESTABLISHED within=10min",
            "expect state other.* ESTABLISHED within=10min",
            flags=flags,
        )

    idle, small, large = run(), storm(10_000), storm(100_000)
    for name, unit, (base, few, many) in (
        ("time", "us", [cost.seconds * 1e6 for cost in (idle, small, large)]),
        ("memory", "KB", [cost.megabytes * 1024 for cost in (idle, small, large)]),
    ):
        each = (few - base) / 10_000, (many - base) / 100_000
        print(
            f"{name} per connection: {each[0]:.1f} {unit} of 10,000, {each[1]:.1f} {unit} of "
            f"100,000; {each[1] / each[0]:.2f} times"
        )
    traced = storm(100_000, "--trace", WORK / "storm.trace")
    print(
        f"with a trace, 100,000 connections take {traced.seconds / large.seconds:.2f} times as long"
    )
    path = scenario("fabric fattree radix=16", "sm start on=host0", "expect subnet up")
    plain = best(3, lambda: measure(WEFT, "run", "-q", path))
    traced = best(3, lambda: measure(WEFT, "run", "-q", path, "--trace", WORK / "tree.trace"))
    print(f"and a run that brings up radix 16 takes {traced.seconds / plain.seconds:.2f} times")
    print(
        f"an idle hour: {run('sleep 60min').megabytes:.1f} MB; "
        f"an idle day: {run('sleep 1440min').megabytes:.1f} MB"
    )


def inner_loops() -> None:
    subprocess.run([INNER_LOOPS], check=True)


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (bring_up, scale, repair, explore, long_runs, inner_loops)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"default: {' '.join(PARTS)}")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    for name in names:
        PARTS[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
