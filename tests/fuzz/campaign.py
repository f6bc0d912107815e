#!/usr/bin/env python3
"""Runs libFuzzer on each parser, starting from the library and from files that weft writes."""

import argparse
import gzip
import os
import re
import resource
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from signal import SIGXCPU

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ROOT / "scenarios/library"
TARGETS = [
    "scenario", "topology", "tables", "configs", "pcap", "log", "trace", "mads", "socket",
    "commands",
]
LONGEST_INPUT = 8192
CAPTURED = [
    "lost-rtu",
    "dreq-after-path-migration",
    "sidr-reply-a-fails",
    "last-full-member-leaves",
    "rmpp-last-segment-before-timeout",
    "trap-144-lost-or-misdirected-a-lost",
]
PCAP_HEADER, FRAME_HEADER, MAD = 24, 16, 256
PROTOCOL = (ROOT / "programs/preload/protocol.h").read_text()
MAGIC = int(re.findall(r"kMagic = (\w+);", PROTOCOL)[0], 0)
SEND_BUFFERS_AT = 184  # offsetof(rxe_send_wqe, dma)

LOG = b"""Jun 01 13:37:01 5 [44808960] 0x20 -> SA MAD dump:
\tmgmt_class..............0x3
\tmethod..................0x12 (SubnAdmGetTable)
\ttrans_id................0x7
\tattr_id.................0x38 (MCMemberRecord)
\tcomp_mask...............0x8081
"""
HAND_WRITTEN_TOPOLOGY = b'Switch 4 "s"\n[1] "h"[1]\n\nHca 2 "h"\n[1] "s"[1] w=4\n'
PASTED = b"\x1b[?2004h\x1b]0;t\a[me@head ~]$ cat\n\x1b[?2004l\r[1] 23\n> ibwarn: x\n[1]+ Done\n"
OPENSM_CONF = b"""lmc 1\nqos TRUE\nqos_sl2vl 0,1,2\nqos_ca_vlarb_low 0:4,1:8\nm_key 0x5
routing_engine ftree,updn\nsweep_interval 10\nsubnet_prefix 0xfe80000000000000\n"""


class Seeds:
    def __init__(self, build: Path, folder: Path) -> None:
        self.weft, self.folder = str(build / "weft"), folder

    def output(self, *words: str) -> bytes:
        return subprocess.run(
            [self.weft, *words], cwd=self.folder, check=True, capture_output=True
        ).stdout

    def dumped(self, name: str) -> bytes:
        self.output("sm", "--fabric", "ring:switches=3", "--once", "--dump", "dump")
        return (self.folder / "dump" / name).read_bytes()

    def frames(self) -> Iterator[tuple[bytes, list[bytes]]]:
        """A capture's header, and a few frames in a row, of which at most one is a directed SMP."""
        for name in CAPTURED:
            self.output("run", name, "--pcap", "seed.pcap")
            data = (self.folder / "seed.pcap").read_bytes()
            at, frames, seen = PCAP_HEADER, [], set()
            while at < len(data):
                frame = data[at:at + FRAME_HEADER + struct.unpack_from("<I", data, at + 8)[0]]
                at += len(frame)
                mad = mad_in(frame)
                if len(mad) < MAD:  # It is a data packet.
                    continue
                if mad[1] == 0x81 and mad[3:4] + mad[16:18] not in seen:
                    seen.add(mad[3:4] + mad[16:18])
                    yield data[:PCAP_HEADER], [frame]
                elif mad[1] != 0x81:
                    frames.append(frame)
            for first in range(0, min(len(frames), 40), 8):
                yield data[:PCAP_HEADER], frames[first:first + 8]

    def of(self, target: str) -> list[bytes]:
        if target == "scenario":
            return [
                re.sub(rb"(?m)^source .*\n|/", b"", path.read_bytes())
                for path in sorted(LIBRARY.rglob("*.weft"))
            ]
        if target == "topology":
            tools = [["ibnetdiscover", "-p"], ["ibnetdiscover", "-g"], ["iblinkinfo"]]
            return [
                self.dumped("fabric.topo"),
                HAND_WRITTEN_TOPOLOGY,
                PASTED + HAND_WRITTEN_TOPOLOGY.replace(b"w=4", b'# the "x" one, 4xEDR.'),
                *(
                    self.output("exec", "--fabric", "star:hosts=2", "--sm", "--", *tool)
                    for tool in tools
                ),
            ]
        if target == "tables":
            return [self.dumped("lfts.dump")]
        if target == "configs":
            return [
                OPENSM_CONF,
                b"0x2c90200000010\n",
                *(path.read_bytes().replace(b"/", b"") for path in LIBRARY.rglob("*.conf")),
            ]
        if target == "pcap":
            return [header + b"".join(frames) for header, frames in self.frames()]
        if target == "log":
            return [LOG, LOG + LOG.replace(b"0x12", b"0x92"), LOG.decode().encode("utf-16")]
        if target == "trace":
            return [
                gzip.decompress(path.read_bytes())[:LONGEST_INPUT]
                for path in sorted((ROOT / "traces/golden").glob("*.trace"))
            ]
        if target == "commands":
            return device_commands()
        mads = [[mad_in(frame) for frame in frames] for _, frames in self.frames()]
        if target == "mads":
            # From host1 to each of the others, and back.
            return [
                b"".join(mad[:18] + bytes([ends]) + mad[19:] for mad in run)
                for run in mads
                for ends in (2, 6, 11, 14)
            ]
        others = [request(operation, b"host1") for operation in range(7, 16)]
        return others + [socket_requests(run) for run in mads]


def mad_in(frame: bytes) -> bytes:
    start = FRAME_HEADER + 16 + 8 + 12 + 8  # After ERF's header, the LRH, the BTH and the DETH.
    return frame[start:start + MAD]


def request(operation: int, body: bytes = b"") -> bytes:
    """As programs/preload/protocol.h has it."""
    return struct.pack("=5I", MAGIC, operation, 0, 1, len(body)) + body


def socket_requests(mads: list[bytes]) -> bytes:
    """Describe, open, register, send, unregister, console."""
    agent = struct.pack("=2QI4B", 0, 0, 0, mads[0][1], mads[0][2], 1, 0)
    header = struct.pack("=5I", 0, 0, 1, 1, 0) + struct.pack(">IIH", 1, 0x80010000, 1) + bytes(34)
    sends = b"".join(request(5, header + mad) for mad in mads)
    return (
        request(0, b"host1:1")
        + request(1)
        + request(2)
        + request(3, agent)
        + sends
        + request(4, bytes(4))
        + request(6, b"heal")
    )


def device_commands() -> list[bytes]:
    """As FuzzCommands reads them: each command on each handle, and each work request."""

    def record(kind: int, code: int, body: bytes) -> bytes:
        return bytes([kind, code, 8, len(body) // 8]) + body

    def ring(number: int, entry: bytes) -> bytes:
        """One of eight places is filled."""
        return record(2, number, struct.pack("=128xI252x", 1) + entry)

    seeds = [
        b"".join(
            record(kind, code, bytes(start) + struct.pack("=I", handle) * 100)
            for handle in range(1, 5)
            for start in (0, 8)
        )
        for kind, codes in ((0, 41), (1, 23))
        for code in range(codes)
    ]
    key = 0x100
    buffer = struct.pack("=6IQ2I", 600, 0, 0, 1, 0, 0, 4096, 600, key)
    doorbell = record(0, 28, struct.pack("=Q4I", 0, 4, 0, 0, 0))
    for opcode in range(10):
        request = struct.pack("=Q4IQI", 1, 1, opcode, 2, 0, 8192, key).ljust(SEND_BUFFERS_AT, b"\0")
        seeds.append(ring(1, bytes(16) + buffer) + ring(2, request + buffer) + doorbell)
    return seeds


def fuzz(target: str, arguments: argparse.Namespace) -> bool:
    build: Path = arguments.build.resolve()
    with tempfile.TemporaryDirectory(prefix="weft-fuzz-") as name:
        folder = Path(name)
        (folder / "corpus").mkdir()
        for number, seed in enumerate(Seeds(build, folder).of(target)):
            (folder / "corpus" / str(number)).write_bytes(seed)
        limit = f"-runs={arguments.runs}" if arguments.runs else "-runs=-1"

        def limit_processor_time() -> None:
            if not arguments.runs:
                resource.setrlimit(resource.RLIMIT_CPU, (arguments.seconds, arguments.seconds + 60))

        result = subprocess.run(
            [
                build / "fuzz",
                limit,
                f"-seed={arguments.seed}",
                f"-max_len={LONGEST_INPUT}",
                "-timeout=120",
                "-rss_limit_mb=6000",
                f"-artifact_prefix={build}/fuzz-{target}-",
                "corpus",
            ],
            cwd=folder,
            env={**os.environ, "WEFT_FUZZ": target, "TMPDIR": name},
            check=False,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            preexec_fn=limit_processor_time,
        )
    progress = re.findall(r"^#(\d+)\s+\w+\s+cov: (\d+)", result.stderr, re.MULTILINE)
    passed = bool(progress) and result.returncode in (0, -SIGXCPU)
    if not passed:
        print(result.stderr[-6000:])
    runs, edges = progress[-1] if progress else (0, 0)
    print(f"{'passed' if passed else 'FAILED'}  {target}: {runs} inputs, {edges} edges", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="of processor time, for each")
    parser.add_argument("--runs", type=int, help="so many inputs for each, instead")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("build", type=Path, help="build/sanitize, where failing inputs are left")
    parser.add_argument("targets", nargs="*", help=f"default: {' '.join(TARGETS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {unknown.pop()}")
    return 0 if all([fuzz(target, arguments) for target in arguments.targets or TARGETS]) else 1


if __name__ == "__main__":
    sys.exit(main())
