"""Ordinary jobs against smaller or plainer ones: cost should grow no faster than the job."""

import json
import random
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from common import INNER_LOOPS, ROOT, WEFT, compare, replay, subnet
from measure import measure

HOSTS = 128  # Of the radix-8 tree.
FIRST_RELEASE = "30c1d99"


def tenfold(name: str, few: int, lines: Callable[[int], Iterator[str]]) -> None:
    compare(
        f"{10 * few:,} {name} against {few:,}",
        replay(*subnet(8), *lines(10 * few)),
        replay(*subnet(8), *lines(few)),
    )


def random_hosts(times: int, each: int) -> list[list[str]]:
    rng = random.Random(1)
    return [[f"host{host}" for host in rng.sample(range(HOSTS), each)] for _ in range(times)]


def connections(pairs: list[list[str]]) -> Iterator[str]:
    yield "listen servers on=* service=1 backlog=1000000"
    for number, (client, server) in enumerate(pairs):
        yield f"connect c{number} on={client} to={server} service=1"
    for number in range(len(pairs)):
        yield f"expect state c{number} ESTABLISHED within=1min"


def flows() -> None:
    def lines(size: int) -> Iterator[str]:
        rng = random.Random(2)
        yield from connections(random_hosts(size, 2))
        for number in range(size):
            yield f"post c{number} bytes={rng.randint(500_000, 1_500_000)} as=w{number}"
        yield from (f"expect completion w{number}" for number in range(size))

    tenfold("flows at once", 1000, lines)
    found = measure(INNER_LOOPS, "--benchmark_filter=Flows", "--benchmark_format=json")
    for run in json.loads(found.output)["benchmarks"]:
        print(f"{run['flows']:,.0f} flows: the worst end is {run['error']:.2%} off exact max-min")


def groups() -> None:
    def lines(size: int) -> Iterator[str]:
        for number, hosts in enumerate(random_hosts(size, 4), 1):
            yield from (f"join {host} mgid=ff15::{number:x}" for host in hosts)
            yield "sleep 1ms"
        sender, *others = hosts
        yield f"expect multicast from={sender} mgid=ff15::{size:x} reaches={','.join(others)}"

    tenfold("multicast groups of four", 400, lines)


def lines() -> None:
    def faults(size: int) -> Iterator[str]:
        pairs = random_hosts(size, 2)
        yield from (f"duplicate REQ from={client} to={server}" for client, server in pairs)
        yield from connections(pairs)

    def counts(size: int) -> Iterator[str]:
        pairs = random_hosts(size // 2, 2)
        yield from connections(pairs)
        sent = Counter((client, server) for client, server in pairs)
        for number, (client, server) in enumerate(pairs):
            yield f"expect count mad REQ from={client} to={server} is={sent[client, server]}"
            yield f"expect count event c{number} ESTABLISHED is=1"

    tenfold("fault lines, each with a connection,", 1000, faults)
    tenfold("`expect count` lines, two for each connection,", 1000, counts)


def scenario() -> None:
    for radix in (24, 36):
        compare(
            f"a scenario's bring-up of radix {radix} against `sm --once`",
            replay(*subnet(radix)),
            partial(measure, WEFT, "sm", "--fabric", f"fattree:radix={radix}", "--once"),
        )


def watch() -> None:
    fabric, *bring_up = subnet(16)
    repair = (*bring_up, "link down leaf3-3:12", "sleep 1s", "expect subnet up")
    for name, lines in (("a bring-up", bring_up), ("a bring-up and a repair", repair)):
        compare(
            f"{name} of 1,024 hosts with `watch routes` against without",
            replay(fabric, "watch routes", *lines),
            replay(fabric, *lines),
        )


def torus() -> None:
    route = partial(measure, WEFT, "sm", "--fabric", "torus:dims=16x16x16", "--once", "--routing")
    compare(
        "`auto` against `minhop` on a torus of 4,096 switches",
        partial(route, "auto"),
        partial(route, "minhop"),
    )


def first_release() -> Path:
    """Builds it from this repository's history, once."""
    folder = ROOT / "build" / FIRST_RELEASE
    if not (folder / "build/weft").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sources = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=sources, cwd=folder, check=True)
        subprocess.run([folder / "dev", "build"], check=True)
    return folder / "build/weft"


def explore_then_and_now() -> None:
    search = ("explore", "--fabric", "fattree:radix=4", "--seeds", "1:500", "--jobs", "1")
    compare(
        f"500 explored runs of radix 4 at commit {FIRST_RELEASE} against now",
        partial(measure, first_release(), *search),
        partial(measure, WEFT, *search),
    )


PARTS = (flows, groups, lines, scenario, watch, torus, explore_then_and_now)
