#!/usr/bin/env python3
"""Linux as a node of the fabric: Weft's SM, SA and CM against a real kernel, in few boots.

Usage: linux_node_test.py WEFT [unittest's arguments]
"""

import ipaddress
import os
import platform
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import image
from fabric import Fabric, Guest
from machine import Finished, Job

SKIPPED = 77
PROGRAMS = ["qemu-system-x86_64", "busybox", "opensm", "saquery", "rping", "nvme", "ping"]
HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PORT = "/sys/class/infiniband/weft0/ports/1"
PRESENT = "/sys/module/weft_ib/parameters/present"
TABLES = ["NR", "PIR", "SWIR", "LR", "LFTR", "PKTR", "SL2VL", "VLAR", "GIR", "SMIR", "MCMR"]


def lines_of(table: str) -> list[str]:
    return re.sub(r"ActCount.*", "", table).splitlines()


class OnFabric(unittest.TestCase):
    weft: Path
    fabric: Fabric

    @classmethod
    def serve(cls, *flags: str) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.fabric = Fabric(cls.weft, Path(folder.name), *flags)
        cls.addClassCleanup(cls.fabric.stop)

    @classmethod
    def boot(cls, *nodes: str) -> list[Guest]:
        guests = [Guest(cls.fabric, node) for node in nodes]
        for guest in guests:
            cls.addClassCleanup(guest.power_off)
        for guest in guests:
            guest.await_boot()
        return guests

    def start(self, guest: Guest, command: str) -> Job:
        job = guest.start(command)
        self.addCleanup(job.kill)
        return job

    def assert_refused(self, guest: Guest, command: str, cause: str) -> None:
        finished = guest.run(command)
        self.assertEqual(finished.status, 3, finished.output)
        self.assertIn(cause, finished.output)


class Management(OnFabric):
    """The tests build on each other, in the order of their names."""

    guest: Guest

    @classmethod
    def setUpClass(cls) -> None:
        cls.serve("--fabric", "fattree:radix=4")
        [cls.guest] = cls.boot("host1")

    def test_1_our_sm_runs_on_the_kernel(self) -> None:
        fabric, guest = self.fabric, self.guest
        (fabric.folder / "opensm.conf").write_text("sminfo_polling_timeout 1000\n")
        sm = self.start(guest, "weft sm --backend umad -p 5 -s 2 -F opensm.conf")
        fabric.await_subnet("host1")
        self.assertTrue(int(guest.check(f"cat {PORT}/cap_mask"), 16) & 2, "IsSM")
        self.assert_refused(guest, "weft sm --backend umad --once", "another subnet manager")

        opensm = fabric.start("host5", "opensm", "-p", "9", "-f", "opensm.log")
        self.addCleanup(opensm.communicate)
        self.addCleanup(opensm.kill)
        fabric.console("expect sm on=host1 state=STANDBY within=2min")
        fabric.await_subnet("host5")
        opensm.kill()
        fabric.await_subnet("host1")

        fabric.console("link down host1:1")
        self.assertTrue(guest.poll(f"grep -q DOWN {PORT}/state"))
        fabric.console("link up host1:1")
        fabric.await_subnet("host1")

        guest.check(f"echo 0 >{PRESENT}")
        finished = sm.wait()
        self.assertEqual(finished.status, 3, finished.output)
        self.assertIn("was removed", finished.output)
        self.assert_refused(guest, "weft sm --backend umad --once", "no InfiniBand or RoCE device")
        guest.check(f"echo 1 >{PRESENT}")
        fabric.console("expect sm on=host1 state=STOPPED")

    def test_2_a_user_without_permission_is_told(self) -> None:
        self.guest.check(f"cp {self.weft} /run/weft")
        self.assert_refused(self.guest, "setpriv --reuid 65534 /run/weft sm --backend umad --once",
                            "/dev/infiniband/umad")

    def test_3_the_transport_keeps_its_contract(self) -> None:
        # The kernel's own SA client must have no reason to ask this port.
        self.fabric.console("sm start on=host2")
        self.fabric.await_subnet("host2")
        self.addCleanup(self.fabric.console, "sm stop on=host2")
        output = self.guest.check(
            f"WEFT_NEAR_CA=weft0 WEFT_FAR_CA=weft0 {self.weft.parent}/umad_contract")
        self.assertRegex(output, r"PASSED  . [1-9]\d tests")

    def test_4_the_transport_hears_client_reregister(self) -> None:
        watcher = self.start(self.guest, f"WEFT_NEAR_CA=weft0 {self.weft.parent}/umad_contract"
                             " --gtest_also_run_disabled_tests --gtest_filter='*ClientReregister'")
        watcher.await_output("watching the port")
        self.fabric.console("sm start on=host0")
        self.fabric.await_subnet("host0")
        self.assertIn("PASSED  ] 1 test", watcher.wait().output)

    def test_5_the_kernels_rmpp_reads_every_table(self) -> None:
        for table in TABLES:
            with self.subTest(table):
                query = f"saquery --smkey {int(table == 'PKTR')} -t 20000 {table}"
                # A sweep may change a record, so the table must be the same before and after.
                for _ in range(5):
                    expected = lines_of(self.fabric.check("host2", *query.split()))
                    read = lines_of(self.guest.check(query))
                    if expected == lines_of(self.fabric.check("host2", *query.split())):
                        break
                self.assertGreater(len(read), 5)
                for line, expected_line in zip(read, expected, strict=True):
                    self.assertEqual(line, expected_line)

    def test_6_a_taken_node_is_refused(self) -> None:
        for node, status, cause in [("host1", 3, "has a guest already"), ("host0", 3, "an SM"),
                                    ("hots1", 2, "hots1")]:
            refused = self.fabric.attempt("", self.weft, "guest", "--on", node, "--", "true")
            self.assertEqual(refused[0], status, refused[1])
            self.assertIn(cause, refused[1])

    def test_7_pause_and_reboot_reach_qemu(self) -> None:
        assert self.guest.process.stdin
        self.fabric.console("pause host1", "sleep 500ms")
        self.guest.process.stdin.write(b"touch ran\n")
        self.guest.process.stdin.flush()
        self.fabric.console("sleep 2s")
        self.assertFalse((self.fabric.folder / "ran").exists())
        self.fabric.console("resume host1")
        self.guest.check("touch /tmp/before-reboot")
        self.assertTrue((self.fabric.folder / "ran").exists())

        self.fabric.console("reboot host1")
        self.guest.await_boot()
        self.guest.check("test ! -e /tmp/before-reboot")

    def test_8_a_panic_fails_the_command_and_is_shown(self) -> None:
        status, output = self.guest.end("echo c >/proc/sysrq-trigger")
        self.assertEqual(status, 1, output)
        self.assertIn("sysrq_handle_crash", output)


class Data(OnFabric):
    one: Guest
    two: Guest

    @classmethod
    def setUpClass(cls) -> None:
        cls.serve("--fabric", "star:hosts=5", "--sm")
        cls.one, cls.two = cls.boot("host1", "host2")
        cls.one.start_ipoib("192.0.2.1")
        cls.two.start_ipoib("192.0.2.2")

    def assert_pings(self) -> None:
        self.assertTrue(self.one.poll("ip neigh flush dev ib0 && ping -c1 -W2 192.0.2.2"))

    def assert_rping_ended(self, rping: Finished) -> None:
        """After its last ping, rping may close the channel that its own event thread reads."""
        last_words = r"DISCONNECT EVENT.*\nrdma_get_cm_event: Bad file descriptor\s*\Z"
        if rping.status != 0:
            self.assertRegex(rping.output, re.compile(last_words, re.DOTALL))

    def serve_rdma(self, command: str) -> Job:
        server = self.start(self.two, command)
        self.assertTrue(self.two.poll("rdma resource show cm_id | grep -q 'LISTEN.*comm'"))
        return server

    def test_1_ipoib_joins_again_after_a_failover(self) -> None:
        self.assert_pings()
        events = self.start(self.one, "stdbuf -oL ibv_asyncwatch")
        events.await_output("async event FD")
        self.fabric.console("sm kill on=host0", "sm start on=host4")
        self.fabric.await_subnet("host4")
        events.await_output("CLIENT_REREGISTER")
        self.assert_pings()

    def test_2_a_route_is_resolved_across_a_restart_of_the_sm(self) -> None:
        server = self.serve_rdma("rping -s -C 3 -V")
        # A port with no SM refuses the query, which fails it. This one waits for the new SM.
        self.fabric.console("sm kill on=host4", "pause host4", "sm start on=host4")
        client = self.start(self.one, "rping -c -a 192.0.2.2 -C 3 -V")
        self.fabric.console(
            "expect mad SubnAdmGet.PathRecord from=host1 service_id=0x01061c06 within=2min",
            "resume host4")
        finished = client.wait()
        self.assert_rping_ended(finished)
        self.assert_rping_ended(server.wait())

    def test_3_the_kernels_tracepoints_are_imported(self) -> None:
        tracing = "/sys/kernel/tracing"
        for guest in (self.one, self.two):
            guest.check(f"echo 'ib_cma:* rdma_cma:*' >{tracing}/set_event")
        server = self.serve_rdma("rping -s -C 1")
        self.assert_rping_ended(self.one.run("rping -c -a 192.0.2.2 -C 1"))
        server.wait()
        for guest, call in ((self.one, "connect "), (self.two, "accept ")):
            guest.check(f"cat {tracing}/trace >kernel.txt && echo >{tracing}/set_event")
            # ib_cm's tracepoints alone, rdma_cm's alone, and both.
            for events, service in (("icm_", "0x1"), ("cm_", "0x1061c06"), ("", "0x1061c06")):
                with self.subTest(call + events):
                    ladder = self.fabric.check(
                        "", "sh", "-c", f"grep ': {events}' kernel.txt >part.txt && "
                        "weft import part.txt >it.weft && weft run it.weft")
                    self.assertIn(call, ladder)
                    self.assertEqual(re.findall(r" REQ local.* service_id=(\w+)", ladder),
                                     [service], ladder)
                    self.assertIn("event DISCONNECTED", ladder)

    def test_4_the_peer_scenarios_pass_over_lids(self) -> None:
        lid = self.two.check(f"cat {PORT}/lid").strip()
        gid = re.search(r"GID (\S+)", self.fabric.check("host3", "ibaddr"))
        assert gid
        address = "00:00:00:48:" + ipaddress.IPv6Address(gid[1]).packed.hex(":")
        self.two.check(f"ip neigh add 192.0.2.3 lladdr {address} dev ib0")
        scenarios = sorted((ROOT / "scenarios/library/peer").glob("*.weft"))
        self.assertGreaterEqual(len(scenarios), 14)
        for scenario in scenarios + sorted((HERE / "differences").glob("*.weft")):
            with self.subTest(scenario.name):
                self.replay(scenario, str(int(lid, 16)))

    def replay(self, scenario: Path, lid: str) -> None:
        named = re.search(r"^# On Linux, host2 is: (.*)$", scenario.read_text(), re.MULTILINE)
        assert named
        peer = named[1].replace("HOST1", "192.0.2.3")
        try:
            if peer == named[1] != "nothing":
                self.serve_rdma(peer)
            run = self.fabric.start("host3", self.weft, "run", "--backend", "umad", "--peer", lid,
                                    "--local-ip", "192.0.2.3", "--peer-ip", "192.0.2.2", scenario)
            assert run.stdout
            if peer != named[1]:
                next(line for line in run.stdout if "left to the peer" in line)
                self.start(self.two, peer)
            with run:
                output = run.stdout.read()
            self.assertEqual(run.returncode, 0, output)
        finally:
            self.doCleanups()

    def test_4_ib_cm_is_named_when_it_holds_the_class(self) -> None:
        self.assert_refused(self.one, "weft cm listen --backend umad --service 1", "ib_cm")

    def test_5_nvme_keeps_its_data(self) -> None:
        example = ROOT / "examples/guest"
        self.two.check(f"{example}/nvme-target.sh")
        self.one.check(f"{example}/nvme-connect.sh 192.0.2.2")
        self.fabric.console("drop data chance=5% count=all")
        self.one.check(f"{example}/nvme-verify.sh")
        self.fabric.console("heal", "link down host1:1")
        self.assertTrue(self.one.poll("grep -q connecting /sys/class/nvme/nvme0/state"))
        self.fabric.console("link up host1:1")
        self.one.check("cmp /run/written /dev/nvme0n1")
        self.one.check(f"{example}/nvme-verify.sh && nvme disconnect-all")

    def test_6_the_end_is_reported(self) -> None:
        self.assertEqual(self.one.end("echo last words; exit 7"), (7, "last words\n"))
        self.fabric.console("poweroff host2")
        self.two.read_until(rb"lost power")
        self.assertEqual(self.two.process.wait(), 1)


class Docs(OnFabric):
    """It boots three more guests, so it is no part of CI."""

    def test_the_commands_in_the_docs(self) -> None:
        blocks = re.findall(r"^```guests\n(.*?)^```", (ROOT / "docs/guest.md").read_text(),
                            re.MULTILINE | re.DOTALL)
        for block, shown in zip(blocks, ["State: Active", "the data is intact"], strict=True):
            self.assertIn(shown, subprocess.check_output(
                ["sh", "-c", block], cwd=ROOT, text=True, stdin=subprocess.DEVNULL,
                env={**os.environ, "PATH": f"{self.weft.parent}:{os.environ['PATH']}"}))


def main() -> None:
    missing = [name for name in PROGRAMS if not image.find_program(name)]
    if missing or platform.machine() != "x86_64":
        print("skipped: needs Debian on x86-64, with", ", ".join(PROGRAMS))
        sys.exit(SKIPPED)
    OnFabric.weft = Path(sys.argv.pop(1)).resolve()
    unittest.main(verbosity=2)


if __name__ == "__main__":
    main()
