#!/usr/bin/env python3
"""Prints the figures of docs/performance.md, most of them ratios of two runs made in turn."""

import argparse
import json
import re
import statistics
import subprocess
import sys
from functools import cache, partial

import growth
import survey
import verbs
import virtual_time
from common import INNER_LOOPS, WEFT, WORK, best, ratio, scenario, subnet, tree
from measure import Cost, measure, measure_pair

SMALL_SUBNET = subnet(4)


def storm(count: int) -> tuple[str, ...]:
    return (
        "listen server on=host15 service=1 backlog=1000000",
        f"connect storm on=host1 to=host15 service=1 count={count // 2}",
        f"connect other on=host7 to=host15 service=1 count={count // 2}",
        "expect state storm.* ESTABLISHED within=10min",
        "expect state other.* ESTABLISHED within=10min",
    )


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
            f"as fast ({they.processor_seconds / we.processor_seconds:.1f} by processor time), "
            f"in {we.megabytes / they.megabytes:.2f} of the memory"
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
    runs = 500

    def search(jobs: str) -> Cost:
        return measure(WEFT, "explore", "--fabric", tree(4), "--seeds", f"1:{runs}", "--jobs", jobs)

    share = ratio(lambda: best(3, lambda: measure_pair(tree(4), 4)), lambda: search("1"))
    print(
        f"explore on radix 4: {runs * share:.1f} runs in one bring-up of the pair; "
        f"two jobs give {ratio(lambda: search('1'), lambda: search('2'), 5):.2f} times one"
    )


def tracing() -> None:
    for name, lines in (
        ("30,000 connections", (*SMALL_SUBNET, *storm(30_000))),
        ("a bring-up of radix 16", subnet(16)),
    ):
        plain = partial(measure, WEFT, "run", "-q", scenario(*lines))
        cost = ratio(partial(plain, "--trace", WORK / "bench.trace"), plain)
        print(f"{name}, with a trace: {cost:.2f} times as long")


def long_runs() -> None:
    def run(*lines: str) -> Cost:
        path = scenario(*SMALL_SUBNET, *lines)
        return best(3, lambda: measure(WEFT, "run", "-q", path))

    idle, small, large = run(), run(*storm(10_000)), run(*storm(100_000))
    for name, unit, (base, few, many) in (
        ("time", "us", [cost.seconds * 1e6 for cost in (idle, small, large)]),
        ("memory", "KB", [cost.megabytes * 1024 for cost in (idle, small, large)]),
    ):
        each = (few - base) / 10_000, (many - base) / 100_000
        print(
            f"{name} per connection: {each[0]:.1f} {unit} of 10,000, {each[1]:.1f} {unit} of "
            f"100,000; {each[1] / each[0]:.2f} times"
        )
    print(
        f"an idle hour: {run('sleep 60min').megabytes:.1f} MB; "
        f"an idle day: {run('sleep 1440min').megabytes:.1f} MB"
    )


def inner_loops() -> None:
    subprocess.run([INNER_LOOPS, "--benchmark_filter=-Flows"], check=True)


def programs() -> None:
    verbs.report(WEFT)
    virtual_time.report(WEFT, tree(4))


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (bring_up, scale, repair, explore, tracing, long_runs, programs, inner_loops)
    + growth.PARTS
    + (survey.survey,)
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
