#!/usr/bin/env python3
"""Plays generated scripts of a peer against Weft's CM and Linux's, and compares the answers.

Each script opens a connection, and then sends a few messages with right or wrong IDs. The answers
of Weft's CM in simulation become the expectations of the same script against a guest.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fabric import Fabric, Guest

OPENING = """fabric star hosts=3
sm start on=host0
expect subnet up
script host1
listen server on=host2 service=0x01061d2f
"""
ROUTE = "from=host1 to=host2"
IDS = "local_comm_id=$req.local_comm_id remote_comm_id=$rep.local_comm_id"
ANSWERS = ["REP", "REJ", "MRA", "DREQ", "DREP"]


def generate(seed: int) -> list[str]:
    """Returns the messages. The first is the REQ, whose REP the others refer to."""
    chooser = random.Random(seed)
    # Linux remembers the QPNs of earlier scripts.
    request = (f"REQ {ROUTE} service_id=0x01061d2f local_cm_response_timeout=24"
               f" local_qpn={0x1000 + seed}")
    repeated = (f"{request} local_comm_id=$req.local_comm_id"
                " mad.transaction_id=$req.mad.transaction_id")
    messages = [request]
    for _ in range(chooser.randint(1, 4)):
        ids = chooser.choices(
            [IDS, IDS.replace("$req.local_comm_id", "77"), IDS.replace("$rep.local_comm_id", "77")],
            [6, 1, 1])[0]
        messages.append(chooser.choice([
            repeated, f"RTU {ROUTE} {ids}", f"RTU {ROUTE} {ids}", f"DREP {ROUTE} {ids}",
            f"DREQ {ROUTE} {ids} remote_qpn=$rep.local_qpn", f"DREQ {ROUTE} {ids} remote_qpn=5",
            f"REJ {ROUTE} {ids} reason=28 message_rejected={chooser.randint(0, 2)}",
            f"MRA {ROUTE} {ids} message_mraed={chooser.randint(0, 2)}", f"REP {ROUTE} {ids}"]))
    return messages


def script(messages: list[str], after_each: list[str]) -> str:
    text = (f"{OPENING}send {messages[0]}\nexpect mad REQ from=host1 as=req\n"
            "expect mad REP from=host2 remote_comm_id=$req.local_comm_id as=rep\n")
    return text + "".join(f"send {message}\n{after}"
                          for message, after in zip(messages[1:], after_each, strict=True))


def predict(weft: Path, file: Path, messages: list[str]) -> list[list[str]]:
    """Returns what Weft's CM sends after each message but the first, such as "REJ reason=10"."""
    file.write_text(script(messages, ["sleep 10ms\n"] * (len(messages) - 1)) + "mark\n")
    ladder = subprocess.run([weft, "run", file], capture_output=True, text=True, check=True).stdout
    steps = re.split(r"line \d+ +send ", re.split(r"line \d+ +mark", ladder)[0])[2:]
    assert len(steps) == len(messages) - 1, ladder
    return [[kind + reason for kind, reason in
             re.findall(r"host2 > host1 +(\w+)(?:.*?( reason=\d+))?", step)] for step in steps]


def with_expectations(messages: list[str], answers: list[list[str]]) -> str:
    # Linux's application needs time to act on an event, even if nothing is then sent.
    text = script(messages, ["".join(f"expect mad {answer} from=host2 within=3s\n"
                                     for answer in step) + "sleep 60ms\n" for step in answers])
    sent = ["REP", *(answer.split()[0] for step in answers for answer in step)]
    # A script that differs stops early, and Linux goes on repeating its REP.
    only_ours = {"REP": " remote_comm_id=$req.local_comm_id"}
    text += "".join(f"expect count mad {kind} from=host2{only_ours.get(kind, '')}"
                    f" is={sent.count(kind)}\n" for kind in ANSWERS)
    # This ends the connection in any state, so that its REP is not repeated during a later script.
    return text + f"send REJ {ROUTE} {IDS} reason=28 message_rejected=1\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weft", type=lambda path: Path(path).resolve())
    parser.add_argument("seeds", type=int, nargs="*", default=range(1, 501))
    arguments = parser.parse_args()
    weft, differences = arguments.weft, 0
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "script.weft"
        fabric = Fabric(weft, Path(folder), "--fabric", "star:hosts=3", "--sm")
        guest = Guest(fabric, "host2")
        guest.await_boot()
        guest.start_ipoib("192.0.2.2")
        guest.start(f"{sys.executable} {Path(__file__).resolve().with_name('cm_acceptor.py')}")
        assert guest.poll("rdma resource show cm_id | grep -q LISTEN")
        lid = str(int(guest.check("cat /sys/class/infiniband/weft0/ports/1/lid"), 16))
        for seed in arguments.seeds:
            messages = generate(seed)
            file.write_text(with_expectations(messages, predict(weft, file, messages)))
            status, output = fabric.attempt(
                "host1", weft, "run", "-q", "--backend", "umad", "--no-verbs", "--peer", lid,
                "--local-ip", "192.0.2.1", "--peer-ip", "192.0.2.2", file)
            print(f"seed {seed}:", "differs" if status else "same", flush=True)
            if status:
                differences += 1
                print(file.read_text().removeprefix(OPENING), output, sep="", flush=True)
        guest.power_off()
        fabric.stop()
    print(f"{differences} of {len(arguments.seeds)} scripts differ")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
