#!/usr/bin/env python3
"""Weft's CM against Linux's, between two qemu guests on Soft-RoCE.

Usage: linux_cm_test.py WEFT [unittest's arguments]
"""

import json
import platform
import re
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import image
from machine import Finished, Job, Machine

SKIPPED = 77
HOST_PROGRAMS = ["qemu-system-x86_64", "busybox", "cpio", "depmod"]
GUEST_PROGRAMS = ["rdma", "ucmatose"]
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
SHARED_SCENARIOS = ROOT / "scenarios/library/peer"
LINUX_SCENARIOS = HERE / "differences"
UCMATOSE = "--ip-port 7471"


class LinuxCmTest(unittest.TestCase):
    weft: Path
    ours: Machine  # ib_cm is not loaded here.
    linux: Machine

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        programs = [cls.weft, *(Path(str(image.find_program(name))) for name in GUEST_PROGRAMS)]
        kernel, initramfs = image.build(Path(folder.name), programs,
                                        [SHARED_SCENARIOS, LINUX_SCENARIOS])
        machines = []
        for number, cable in enumerate(socket.socketpair(), start=1):
            with cable:
                machines.append(Machine(kernel, initramfs, cable, number))
            cls.addClassCleanup(machines[-1].power_off)
        for machine in machines:
            machine.bring_up()
        cls.ours, cls.linux = machines
        cls.linux.check("modprobe rdma_ucm")

    def start(self, machine: Machine, command: str) -> Job:
        job = machine.start(command)
        self.addCleanup(job.kill)
        return job

    def start_linux_server(self, command: str) -> Job:
        server = self.start(self.linux, command)
        self.assertTrue(self.linux.poll("rdma resource show cm_id | grep -q LISTEN"))
        return server

    def listen(self, machine: Machine, flags: str) -> Job:
        listener = self.start(machine, f"weft cm listen --backend umad --json {flags}")
        listener.await_output("listening")
        return listener

    def connect(self, flags: str) -> str:
        return f"weft cm connect --backend umad --json --to {self.linux.address} {flags}"

    def assert_connection(self, finished: Finished, status: int, **wanted: object) -> None:
        self.assertEqual(finished.status, status, finished.output)
        report = json.loads(finished.output[finished.output.index("{\n"):])
        self.assertEqual(report["passed"], status == 0)
        [connection] = report["connections"]
        self.assertEqual({key: connection[key] for key in wanted}, wanted, finished.output)

    def assert_ucmatose_passed(self, job: Job, *lines: str) -> None:
        finished = job.wait()
        self.assertEqual(finished.status, 0, finished.output)
        for line in lines:
            self.assertIn(line, finished.output)

    def test_connects_trades_messages_and_is_disconnected(self) -> None:
        server = self.start_linux_server("ucmatose -C 5 -S 3000")
        client = self.ours.run(
            self.connect(f"{UCMATOSE} --messages 5 --size 3000 --disconnect peer"))
        self.assert_connection(client, 0, sent=5, received=5, received_bytes=15000,
                               disconnected_by="peer")
        self.assert_ucmatose_passed(server, "data transfers complete", "disconnected")

    def test_connects_and_disconnects(self) -> None:
        self.start_linux_server("ucmatose -c 2 -C 0")  # It waits for a second connection.
        client = self.ours.run(self.connect(f"{UCMATOSE} --pcap /tmp/pcap --trace /tmp/trace"))
        self.assert_connection(client, 0, established=True, disconnected_by="local")
        self.ours.check("test -s /tmp/trace")
        five_mads = 5 * 256
        self.assertGreater(int(self.ours.check("wc -c </tmp/pcap")), five_mads)

    def test_accepts_trades_messages_and_disconnects(self) -> None:
        listener = self.listen(self.ours, f"{UCMATOSE} --messages 10 --disconnect local")
        client = self.start(self.linux, f"ucmatose -s {self.ours.address}")
        self.assert_connection(listener.wait(), 0, sent=10, received=10, received_bytes=1000,
                               disconnected_by="local")
        self.assert_ucmatose_passed(client, "data transfers complete", "test complete")

    def test_accepts_and_is_disconnected(self) -> None:
        listener = self.listen(self.ours, UCMATOSE)
        client = self.start(self.linux, f"ucmatose -C 0 -s {self.ours.address}")
        listener.await_output("established:")
        client.kill()
        self.assert_connection(listener.wait(), 0, established=True, disconnected_by="peer")

    def test_tells_the_peer_when_interrupted(self) -> None:
        listener = self.listen(self.ours, f"{UCMATOSE} --connections 0")
        client = self.start(self.linux, f"ucmatose -C 0 -s {self.ours.address}")
        listener.await_output("established:")
        listener.send_signal("INT")
        self.assert_connection(listener.wait(), 0, disconnected_by="local")
        self.assert_ucmatose_passed(client, "test complete")

    def test_reports_a_rejection(self) -> None:
        self.assert_connection(self.ours.run(self.connect(UCMATOSE)), 1, established=False,
                               failure="rejected with reason 8 (nothing listens on that service)")

    def test_names_ib_cm_when_it_holds_the_class(self) -> None:
        refused = self.linux.run("weft cm listen --backend umad --service 1")
        self.assertEqual(refused.status, 3, refused.output)
        self.assertIn("ib_cm", refused.output)

    def test_works_beside_ib_cm_on_a_private_class_version(self) -> None:
        common = "--class-version 3 --service 0x51 --messages 2"
        listener = self.listen(self.linux, f"{common} --text pong --private welcome")
        client = self.ours.run(self.connect(f"{common} --text ping --private hello"))
        self.assert_connection(client, 0, first_message="pong", private_data="welcome")
        self.assert_connection(listener.wait(), 0, first_message="ping", private_data="hello")

    def test_the_commands_in_the_docs(self) -> None:
        """Each is a server, and then its client."""
        blocks = re.findall(r"^```guests\n(.*?)^```", (ROOT / "docs/linux-cm.md").read_text(),
                            re.MULTILINE | re.DOTALL)
        lines = re.findall(r"(linux|here)\$ +(.*)", "".join(blocks))
        self.assertTrue(lines)
        for (side, server), (_, client) in zip(lines[::2], lines[1::2], strict=True):
            if side == "linux":
                self.start_linux_server(server)
                self.ours.check(client.replace("scenarios/library", ""))
            else:
                listener = self.start(self.ours, server)
                listener.await_output("listening")
                self.linux.check(client)
                self.assertEqual(listener.wait().status, 0)
            self.doCleanups()

    def test_a_run_reports_the_seed_that_it_drew(self) -> None:
        command = (f"weft run --backend umad --json --peer {self.linux.address}"
                   " /peer/no-listener.weft")
        first, second = (re.findall(r'"seed": (\d+)', self.ours.check(command)) for _ in range(2))
        self.assertEqual(first[0], first[1])
        self.assertNotEqual(first, second)

    def replay(self, scenario: Path) -> Finished:
        """Runs it against the program that its comment names."""
        named = re.search(r"^# On Linux, host2 is: (nothing|ucmatose [-\w ]+)$",
                          scenario.read_text(), re.MULTILINE)
        assert named, f"{scenario} does not say what its peer is"
        peer = named[1]
        command = (f"weft run --backend umad --peer {self.linux.address}"
                   f" /{scenario.parent.name}/{scenario.name}")
        try:
            if "HOST1" in peer:
                run = self.start(self.ours, command)
                run.await_output("left to the peer")
                self.start(self.linux, peer.replace("HOST1", self.ours.address))
                return run.wait()
            if peer != "nothing":
                self.start_linux_server(peer)
            return self.ours.run(command)
        finally:
            self.doCleanups()

    def assert_all_pass(self, scenarios: list[Path]) -> None:
        for scenario in scenarios:
            finished = self.replay(scenario)
            with self.subTest(scenario.name):
                self.assertEqual(finished.status, 0, finished.output)

    def test_scenarios_of_the_library_pass_against_linux(self) -> None:
        scenarios = sorted(SHARED_SCENARIOS.glob("*.weft"))
        self.assertGreaterEqual(len(scenarios), 10)
        self.assert_all_pass(scenarios)

    def test_linux_differs_as_documented(self) -> None:
        scenarios = sorted(LINUX_SCENARIOS.glob("*.weft"))
        self.assertTrue(scenarios)
        for scenario in scenarios:
            simulated = subprocess.run([self.weft, "run", scenario], capture_output=True)
            self.assertEqual(simulated.returncode, 1, f"{scenario} does not fail in simulation")
        self.assert_all_pass(scenarios)

    def test_a_scenario_fails_when_linux_does_not_do_its_part(self) -> None:
        self.ours.check("sed 's/reason=8/reason=28 within=3s/' /peer/no-listener.weft >/tmp/x.weft")
        finished = self.ours.run(f"weft run --backend umad --peer {self.linux.address} /tmp/x.weft")
        self.assertEqual(finished.status, 1, finished.output)
        self.assertIn("reason: expected 28, actual 8", finished.output)


def main() -> None:
    missing = [name for name in HOST_PROGRAMS + GUEST_PROGRAMS if not image.find_program(name)]
    if missing or platform.machine() != "x86_64":
        print("skipped: needs Debian on x86-64, with", ", ".join(HOST_PROGRAMS + GUEST_PROGRAMS))
        sys.exit(SKIPPED)
    LinuxCmTest.weft = Path(sys.argv.pop(1)).resolve()
    unittest.main(verbosity=2)


if __name__ == "__main__":
    main()
