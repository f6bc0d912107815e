"""Debian's verbs and rdma_cm programs, unchanged."""

import json
import re
import shutil
import unittest
from pathlib import Path

from fabric import FabricTest


class Stock(FabricTest):
    def setUp(self) -> None:
        super().setUp()
        self.start_fabric()

    def tearDown(self) -> None:
        self.stop_fabric()

    def test_all_views_of_an_adapter_agree_and_follow_its_port(self) -> None:
        lid = int(re.findall(r"Base lid: (\d+)", self.do("ibstat", "host2"))[0])
        self.assertRegex(self.do("ibv_devinfo", "host2"), rf"(?s)PORT_ACTIVE.*port_lid:\s+{lid}\n")
        self.assertRegex(self.do("ibstatus", "host2"), rf"(?s)base lid:\s+{lid:#x}\n.*4: ACTIVE")
        link = json.loads(self.do("ip -j addr show ib0", "host2"))[0]
        self.assertEqual(link["operstate"], "UP")
        self.assertEqual(self.do("getent ahostsv4 host2").split()[0], link["addr_info"][0]["local"])
        self.assertRegex(self.do("ip -brief addr", "host2,host3"), r"(?m)^ib0 .*\nib1 .*\nlo ")

        self.console("link down host2:1")
        self.assertIn("PORT_DOWN", self.do("ibv_devinfo", "host2"))
        self.assertIn("1: DOWN", self.do("ibstatus", "host2"))
        self.assertIn("state DOWN", self.do("ip link show ib0", "host2"))

    def test_sysfs_is_whole_however_it_is_first_reached(self) -> None:
        port = "/sys/class/infiniband/weft0/ports/1"
        self.assertEqual(self.do(f"sh -c 'cd {port}; cat ../../node_desc'", "host1"), "host1\n")
        self.assertEqual(self.do(f"stat -c %F {port}/gids", "host2"), "directory\n")
        self.assertEqual(len(self.do(f"ls {port}/pkeys", "host2").split()), 64)
        self.assertEqual(self.do(f"cat {port}/../1/state", "host3"), "4: ACTIVE\n")

    def test_port_events(self) -> None:
        watcher = self.start("stdbuf -oL ibv_asyncwatch", "host2")
        watcher.wait_for("async event FD")
        self.console("link down host2:1")
        watcher.wait_for("IBV_EVENT_PORT_ERR")
        self.console("link up host2:1")
        watcher.wait_for("IBV_EVENT_PORT_ACTIVE")
        self.console("poweroff host2")
        watcher.wait_for("IBV_EVENT_DEVICE_FATAL")

    def test_pingpongs(self) -> None:
        for program in ("rc_pingpong", "rc_pingpong -e", "rc_pingpong -N", "rc_pingpong -g 0",
                        "uc_pingpong", "ud_pingpong", "srq_pingpong"):
            with self.subTest(program):
                server = self.start_server(f"ibv_{program} -c -n 50")
                self.assertIn("50 iters", self.do(f"ibv_{program} -c -n 50 host1", "host2"))
                self.assertNotIn("invalid data", server.succeeds())

    def test_two_hosts_may_use_one_tcp_port(self) -> None:
        servers = [self.start_server("ibv_rc_pingpong -n 5", node) for node in ("host1", "host3")]
        self.do("ibv_rc_pingpong -n 5 host3", "host2")
        servers[1].succeeds()
        self.assertTrue(servers[0].running())

    def test_rping(self) -> None:
        server = self.start_server("rping -s -C 10 -S 9000")
        output = self.do("rping -c -a host1 -C 10 -S 9000 -V -v", "host2")
        self.assertEqual(output.count("ping data: rdma-ping-"), 10)
        server.succeeds()
        self.console("expect port host1:1 port_rcv_data=22500..")

    def test_nobody_listens(self) -> None:
        client = self.start("rping -c -a host1 -C 1", "host2")
        self.assertNotEqual(client.status(), 0)
        self.assertIn("RDMA_CM_EVENT_REJECTED, error 8", client.output())

    def test_other_rdma_cm_programs(self) -> None:
        for program in ("ucmatose -c 3", "ucmatose -m", "udaddy"):
            with self.subTest(program):
                self.assertIn("return status 0", self.pair(program, "-s host1"))
        self.assertIn("custom", self.pair("rstream -S 5000 -C 20 -T v", "-s host1"))

    def test_a_connected_socket_has_its_nodes_address(self) -> None:
        """Datagram rsockets, among others, learn their own address in this way."""
        script = ("from socket import *; s = socket(type=SOCK_DGRAM); s.connect(('host1', 9));"
                  " assert s.getsockname()[0] == gethostbyname('host2')")
        self.do(f'/usr/bin/python3 -c "{script}"', "host2")

    def test_nonsense_is_refused_and_harms_no_other_program(self) -> None:
        server = self.start_server("rping -s")
        client = self.start("stdbuf -oL rping -c -a host1 -V -v", "host2")
        client.wait_for("ping data")
        shutil.copy(Path(__file__).with_name("nonsense.py"), self.folder)
        self.assertIn("EINVAL", self.do("/usr/bin/python3 nonsense.py", "host1"))
        client.wait_for("ping data", client.output().count("ping data") + 20)
        self.assertTrue(server.running())

    def test_mckey(self) -> None:
        """Each side waits three seconds after it has joined."""
        receiver = self.start("stdbuf -oL mckey -m 239.1.2.3 -b host1", "host1")
        receiver.wait_for("joined dgid")
        self.do("mckey -m 239.1.2.3 -b host2 -s", "host2")
        self.assertIn("data transfers complete", receiver.succeeds())


class Captures(FabricTest):
    def fields(self, capture: str, *names: str) -> list[list[str]]:
        """Of each data packet, as tshark reads it."""
        asked = " ".join(f"-e {name}" for name in names)
        text = self.do(f"tshark -r {capture} -Y infiniband.bth.destqp>1 -T fields {asked}")
        return [line.split("\t") for line in text.splitlines()]

    def test_tshark_reads_the_data_of_a_capture_and_of_a_trace(self) -> None:
        self.start_fabric("--fabric star:hosts=3 --sm --pcap a.pcap --trace a.trace --trace-data")
        server = self.start_server("rping -s -C 1 -S 9001")
        self.do("rping -c -a host1 -C 1 -S 9001", "host2")
        server.succeeds()
        self.pair("ibv_ud_pingpong -n 1 -g 0 -s 100")
        self.pair("ibv_uc_pingpong -n 1 -s 1500 -m 1024")
        self.stop_fabric()

        rows = self.fields("a.pcap", "_ws.col.Info", "frame.len", "infiniband.bth.psn",
                           "infiniband.reth.dmalen", "data.data")
        kinds = [re.sub(r" QP=.*", "", row[0]) for row in rows]
        self.assertEqual([(kind, int(row[1])) for kind, row in zip(kinds, rows)
                          if kind not in ("RC Acknowledge", "RC Send Only")], [
            ("RC RDMA Read Request", 42), ("RC RDMA Read Response First", 4126),
            ("RC RDMA Read Response Middle", 4122), ("RC RDMA Read Response Last", 842),
            ("RC RDMA Write First", 4138), ("RC RDMA Write Middle", 4122),
            ("RC RDMA Write Last", 838), *[("UD Send Only", 174)] * 2,
            *[("UC Send First", 1050), ("UC Send Last", 502)] * 2])
        write = kinds.index("RC RDMA Write First")
        self.assertEqual(rows[write][3], "9001")
        self.assertTrue(bytes.fromhex(rows[write][4]).startswith(b"rdma-ping-0: ABC"))
        # The ACK names the last packet.
        self.assertEqual([int(row[2]) - int(rows[write][2]) for row in rows[write:write + 4]],
                         [0, 1, 2, 2])

        self.do("weft trace pcap a.trace b.pcap")
        self.assertEqual(*((self.folder / name).read_bytes() for name in ("a.pcap", "b.pcap")))

    def test_a_scenario_keeps_its_digest_and_the_ends_of_a_long_message(self) -> None:
        (self.folder / "a.weft").write_text(
            "fabric pair\nsm start on=host0\nexpect subnet up\nlisten s on=host1 service=1\n"
            "connect c on=host0 to=host1 service=1\nexpect event c ESTABLISHED\n"
            "post c bytes=409600000 as=write\nexpect completion write within=1s\n")
        self.assertEqual(self.do("weft run -q a.weft --trace a.trace"),
                         self.do("weft run -q a.weft --pcap a.pcap"))
        numbers = [int(row[0]) for row in self.fields("a.pcap", "infiniband.bth.psn")]
        self.assertEqual([(number - numbers[0]) % 2**24 for number in numbers],
                         [*range(128), *range(100_000 - 128, 100_000), 99_999])
        self.do("weft trace pcap a.trace b.pcap")
        self.assertEqual(self.fields("b.pcap", "infiniband.bth.psn"), [])


class Lacks(FabricTest):
    def assert_lacks(self, command: str, cause: str) -> None:
        weft = self.start(f"weft exec --fabric pair --sm -- {command}")
        self.assertEqual(weft.status(), 3, weft.output())
        self.assertIn(cause, weft.output())

    def test_the_preloaded_library(self) -> None:
        (self.libraries / "libweft-rdma.so").unlink()
        self.assert_lacks("ibv_devinfo", "libweft-rdma.so is missing")

    def test_the_provider(self) -> None:
        """This copy of libibverbs looks for its list of providers where there is none."""
        library = next(Path("/usr/lib").glob("*/libibverbs.so.1"))
        (self.libraries / library.name).write_bytes(
            library.read_bytes().replace(b"/etc/libibverbs.d", b"/nonexistent/none"))
        self.assert_lacks("ibv_devinfo", "ibverbs-providers")

    def test_simgrid(self) -> None:
        """The loader finds these empty files before Debian's."""
        for library in [*Path("/usr/lib").glob("libsimgrid.so.*"),
                        *Path("/usr/lib").glob("*/libsimgrid.so.*")]:
            (self.libraries / library.name).touch()
        self.environment["LD_LIBRARY_PATH"] = str(self.libraries)
        self.assert_lacks("ibv_devinfo", "libsimgrid")


if __name__ == "__main__":
    unittest.main()
