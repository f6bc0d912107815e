"""Every statement and command at ten times a usual size. Each should take about ten times as long.

A job is run once at each size, so a figure near the limit is worth a second look.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from common import WEFT, WORK, scenario, subnet
from growth import HOSTS, connections, random_hosts
from measure import measure

LIMIT = 15
SMALL = ("fabric star hosts=3", "sm start on=host0", "expect subnet up")
ONE_CONNECTION = (
    *SMALL,
    "listen s on=host1 service=1",
    "connect c on=host2 to=host1 service=1",
    "expect event c ESTABLISHED",
)
Command = tuple[str | Path, ...]


def run(*lines: str, flags: tuple[str, ...] = ()) -> Command:
    return (WEFT, "run", "-q", scenario(*lines), *flags)


def each(size: int, *lines: str) -> Iterable[str]:
    """In `lines`, {n} stands for the number of the round, and {host} for a host of the tree."""
    return (line.format(n=n, host=f"host{1 + n % (HOSTS - 1)}")
            for n in range(1, size + 1) for line in lines)


def rounds(start: Iterable[str], *lines: str) -> Callable[[int], Command]:
    return lambda size: run(*start, *each(size, *lines))


def connected(*lines: str) -> Callable[[int], Command]:
    """`lines` follow for each of that many connections, whose clients are c0, c1 and so on."""
    return lambda size: run(
        *subnet(8), *connections(random_hosts(size + 1, 2)), *each(size, *lines))


def under_flows(*lines: str) -> Callable[[int], Command]:
    """`lines` follow that many times, while as many flows are running."""
    return lambda size: run(*subnet(8), *connections(random_hosts(size + 1, 2)),
                            *each(size, "post c{n} bytes=2000000000"), *each(size, *lines))


def with_program(command: str, lines: Callable[[int], Iterable[str]]) -> Callable[[int], Command]:
    return lambda size: run(*SMALL, *lines(size), flags=("--allow", command))


def recorded(size: int, kind: str = "trace", seed: int = 1) -> Path:
    path = WORK / f"recorded-{size}-{seed}.{kind}"
    if not path.exists():
        measure(*connected("disconnect c{n}")(size), f"--{kind}", path, "--seed", str(seed))
    return path


def ring(hosts: int) -> str:
    return f"ring:switches=8,hosts={hosts // 8}"


def dumped(hosts: int) -> Path:
    folder = WORK / f"dump-{hosts}"
    if not folder.exists():
        measure(WEFT, "sm", "--fabric", ring(hosts), "--once", "--dump", folder)
    return folder / "fabric.topo"


def partitions(size: int) -> Command:
    rules = "".join(f"p{n}={n}: {0x2C90300000005 + 4 * (n % HOSTS):#x}=full;\n"
                    for n in range(1, size + 1))
    path = WORK / f"partitions-{size}.conf"
    path.write_text(rules)
    return run("fabric fattree radix=8", f"sm start on=host0 partitions={path}", "expect subnet up")


def in_shell(size: int, line: str) -> Command:
    loop = f"for n in $(seq {size}); do {line} || exit; done"
    return (WEFT, "exec", "--fabric", "pair", "--sm", "--", "sh", "-c", loop)


def guests(size: int, command: str) -> Command:
    """They run at once, and the exit status tells whether all have succeeded."""
    start = f"seq {size} | xargs -P0 -I@ {WEFT} guest --on host@ -- {command}"
    return (WEFT, "exec", "--fabric", "star:hosts=11", "--sm", "--", "sh", "-c", start)


TREE = subnet(8)
STATEMENTS: list[tuple[str, int, Callable[[int], Command]]] = [
    ("create, destroy", 5000, rounds(SMALL, "create i{n} on=host1", "destroy i{n}")),
    ("listen", 3000, rounds(SMALL, "listen l{n} on=host1 service={n}")),
    ("connect, accept, confirm", 500, rounds(
        (*SMALL, "listen s on=host1 service=1 accept=manual"),
        "connect c{n} on=host2 to=host1 service=1 confirm=manual",
        "expect event s CONNECT_REQUEST as=p{n}", "mra p{n} timeout=20", "accept p{n}",
        "expect event c{n} CONNECT_RESPONSE", "confirm c{n}")),
    ("reject, expect mad", 500, rounds(
        (*SMALL, "listen s on=host1 service=1 accept=manual"),
        "connect c{n} on=host2 to=host1 service=1", "expect event s CONNECT_REQUEST as=p{n}",
        "reject p{n}", "expect mad REJ as=m{n}")),
    ("sidr", 1000, rounds((*SMALL, "listen s on=host1 service=1"),
                          "sidr d{n} on=host2 to=host1 service=1", "sleep 10us")),
    ("lap, notify, expect lap", 500, rounds(
        ONE_CONNECTION, "lap c to=host1:1", "sleep 1ms", "expect lap c IDLE", "notify c PATH_MIG")),
    ("disconnect, expect state", 500, connected(
        "disconnect c{n}", "expect state c{n} TIMEWAIT within=1s")),
    ("pause and resume an ID", 500, connected("pause c{n}", "resume c{n}")),
    ("expect no", 500, connected("expect no event c{n} REJECTED for=1us")),
    ("expect counters", 500, connected("expect counters REJ on={host} sent=0")),
    ("send, expect stale", 500, rounds(
        ONE_CONNECTION, "send REQ from=host2 to=host1 service_id=1 local_qpn=0x40 optional=1",
        "sleep 10us", "expect stale within=1us optional=1")),
    ("query, expect log", 500, rounds(
        TREE, "query SubnAdmGet.NodeRecord on={host} lid=1", 'expect log contains="gave 1"')),
    ("expect count log", 500, rounds(
        TREE, "query SubnAdmGet.NodeRecord on={host} lid=1", "sleep 10us",
        'expect count log contains="trap {n} " is=0')),
    ("services", 500, rounds(
        SMALL, "query SubnAdmSet.ServiceRecord on=host1 service_id={n} service_gid=$host1.gid",
        "sleep 10us")),
    ("subscribe", 300, rounds(TREE, "subscribe {host} trap_number={n}", "sleep 10us")),
    ("join, leave", 300, rounds(
        TREE, "join {host} mgid=ff15::1", "sleep 1ms", "leave {host} mgid=ff15::1", "sleep 1ms")),
    ("post on one QP", 2000, rounds(
        ONE_CONNECTION, "post c bytes=4096 as=w{n}", "expect completion w{n}")),
    ("receive, send", 500, connected(
        "post c{n} op=read bytes=100000 as=r{n}", "receive c{n} bytes=64")),
    ("ud, attach", 500, rounds(
        SMALL, "ud u{n} on=host1", "attach u{n} mgid=ff15::{n:x} mlid=0xc001 optional=1",
        "receive u{n} bytes=100", "post u{n} to=u{n} bytes=10")),
    ("rc, expect qp", 500, rounds(
        SMALL, "rc a{n} on=host1", "rc b{n} on=host2 to=a{n}", "post b{n} bytes=64",
        "expect qp b{n} state=RTS")),
    ("streams of messages", 300, connected("post c{n} bytes=65536 count=50")),
    ("flows and flaps", 100, under_flows(
        "link down core0:1", "sleep 1us", "link up core0:1", "sleep 1us")),
    ("flows and joins", 100, under_flows("join {host} mgid=ff15::{n:x}", "sleep 100us")),
    ("flows and reads of counters", 100, under_flows(
        "expect port {host}:1 port_xmit_data=0..", "sleep 1us")),
    ("drop data, heal", 1000, rounds(
        ONE_CONNECTION, "duplicate data", "post c bytes=64 as=w", "expect completion w", "heal")),
    ("rewrite, delay, refuse", 1000, rounds(
        ONE_CONNECTION, "rewrite REJ set.reason={n} optional=1", "delay LAP by=1ms optional=1",
        "refuse MRA optional=1", "query SubnAdmGet.NodeRecord on=host1 lid=1", "sleep 10us")),
    ("swap", 2000, rounds(ONE_CONNECTION, "swap tie={n}")),
    ("link down, link up", 200, rounds(
        SMALL, "link down host1:1", "sleep 50ms", "link up host1:1", "expect subnet up")),
    ("reboot, restore", 200, rounds(
        SMALL, "poweroff host1", "sleep 50ms", "restore", "sleep 50ms")),
    ("recable, mute", 200, rounds(
        SMALL, "recable host1:1 host2:1", "mute host1", "heal", "sleep 50ms")),
    ("babble", 30, lambda size: run(*SMALL, "babble host1:1", f"sleep {size}s")),
    ("device, cm, hca", 1000, rounds(
        SMALL, "device on=host1 mtu=2048", "cm on=* retries=3", "hca on=* qpn_reuse=never")),
    ("pause and resume a node", 2000, rounds(SMALL, "pause host0", "sleep 1s", "resume host0")),
    ("sm sweep", 200, rounds(SMALL, "sm sweep on=host0 priority=1", "expect subnet up")),
    ("sm kill, sm restart", 200, rounds(
        SMALL, "sm kill on=host0", "sm restart on=host0", "expect sm on=host0 state=MASTER")),
    ("standbys", 5, lambda size: run(*TREE, *each(size, "sm start on={host}"), "sleep 60s")),
    ("partitions", 300, partitions),
    ("expect lft, port, p_keys", 2000, rounds(
        TREE, "expect lft leaf0-0 lid=1 port=1", "expect port {host}:1 state=ACTIVE",
        "expect p_keys {host} is=0xffff")),
    ("expect routes, converged", 20, rounds(TREE, "expect routes", "expect converged")),
    ("sleep", 3600, lambda size: run(*ONE_CONNECTION, f"sleep {size}s")),
    ("programs in turn", 5, with_program("true", lambda size: each(
        size, 'program p{n} on=host1 run="true"', "expect exit p{n}"))),
    ("programs at once, signal", 10, with_program("sleep", lambda size: chain(
        each(size, 'program p{n} on=host1 run="sleep 100"'), ["sleep 1s"],
        each(size, "signal p{n} TERM", "expect exit p{n} status=143")))),
    ("expect output", 2000, with_program("seq", lambda size: chain(
        [f'program p on=host1 run="seq {size}"'], each(size, 'expect output p contains="{n}"')))),
    ("a program's messages", 100, with_program("rping", lambda size: [
        f'program s on=host1 run="rping -s -C {size}"', "sleep 1ms",
        f'program c on=host2 run="rping -c -a host1 -C {size}"', "expect exit c"])),
]
COMMANDS: list[tuple[str, int, Callable[[int], Command]]] = [
    ("run of many files", 100, lambda size: (
        WEFT, "run", *[scenario(*ONE_CONNECTION)] * size, "--junit", WORK / "results.xml")),
    ("run --html", 300, lambda size: (*connected()(size), "--html", WORK / "run.html")),
    ("trace show", 500, lambda size: (WEFT, "trace", "show", recorded(size))),
    ("trace why", 500, lambda size: (WEFT, "trace", "why", recorded(size), "1")),
    ("trace diff", 500, lambda size: (WEFT, "trace", "diff", recorded(size), recorded(size))),
    ("trace pcap", 500, lambda size: (
        WEFT, "trace", "pcap", recorded(size), "-o", WORK / "out.pcap")),
    ("import", 200, lambda size: (WEFT, "import", recorded(size, "pcap"))),
    ("explore", 50, lambda size: (WEFT, "explore", "--seeds", f"1:{size}")),
    ("explore a long file", 50, lambda size: (
        WEFT, "explore", connected()(size)[3], "--seeds", "1:5")),
    ("sm --dump", 160, lambda size: (
        WEFT, "sm", "--fabric", ring(size), "--once", "--dump", WORK / "dumped")),
    ("check --html", 160, lambda size: (
        WEFT, "check", "--fabric", dumped(size), "--html", WORK / "fabric.html")),
    ("check --against", 160, lambda size: (
        WEFT, "check", "--fabric", dumped(size), "--against", dumped(size))),
    ("check --lose-each switch", 160, lambda size: (
        WEFT, "check", "--fabric", dumped(size), "--lose-each", "switch")),
    ("exec", 10, lambda size: in_shell(size, "smpquery -D nodeinfo 0")),
    ("console", 10, lambda size: in_shell(size, f"{WEFT} console expect subnet up")),
    ("guests at once", 1, lambda size: guests(size, "saquery")),
    ("a guest's commands", 10, lambda size: guests(
        1, f"sh -ec 'for n in $(seq {size}); do saquery; done'")),
]


def survey() -> None:
    measure(*guests(1, "true"))  # The first guest also builds the driver.
    for name, size, command_of in STATEMENTS + COMMANDS:
        small, large = (measure(*command_of(count)) for count in (size, 10 * size))
        times = large.processor_seconds / small.processor_seconds
        print(f"{name}, {10 * size:,} against {size:,}: {large.processor_seconds:.2f} s and "
              f"{large.megabytes:.0f} MB; {times:.1f} times{' (too many)' * (times > LIMIT)}",
              flush=True)
