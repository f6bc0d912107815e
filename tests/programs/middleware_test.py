"""perftest, libfabric, UCX and Open MPI, as Debian builds them."""

import shutil
import unittest
from pathlib import Path

from fabric import FabricTest


class Middleware(FabricTest):
    def setUp(self) -> None:
        super().setUp()
        self.start_fabric()
        self.environment["UCX_TLS"] = "rc,ud,self"

    def tearDown(self) -> None:
        self.stop_fabric()

    def test_perftest(self) -> None:
        for flags in ("", "-R"):
            for operation in ("write", "read", "send", "atomic"):
                with self.subTest(operation=operation, flags=flags):
                    output = self.pair(f"ib_{operation}_bw -F -n 200 {flags}")
                    self.assertRegex(output, r"(?m)^ (65536|8) +200 ")
        self.assertRegex(self.pair("ib_write_lat -F -n 20"), r"(?m)^ 2 +20 ")

    def test_libfabric(self) -> None:
        for endpoint in ("msg", "rdm", "dgram"):
            with self.subTest(endpoint):
                output = self.pair(f"fi_pingpong -p verbs -e {endpoint} -c -I 20 -S 1024")
                self.assertRegex(output, r"1k +20 +=20 ")

    def test_ucx(self) -> None:
        server = self.start_server("ucx_perftest")
        output = self.do("ucx_perftest host1 -t tag_bw -s 100000 -n 40 -w 1", "host2")
        self.assertIn("Final:", output)
        server.succeeds()
        self.console("expect port host1:1 port_rcv_data=1000000..")

    def test_an_allreduce_on_four_hosts(self) -> None:
        shutil.copy(Path(__file__).with_name("allreduce.c"), self.folder)
        self.do("mpicc allreduce.c -o allreduce")
        output = self.do(
            "mpirun -n 4 --oversubscribe --bind-to none --mca pml ucx --mca btl self"
            " --mca opal_common_ucx_devices any --mca oob_tcp_if_include lo"
            " sh -c 'WEFT_NODE=host$OMPI_COMM_WORLD_RANK exec ./allreduce'")
        self.assertEqual(output.count("has all sums right"), 4, output)
        for rank in range(4):
            self.console(f"expect port host{rank}:1 port_rcv_data=100000..")


if __name__ == "__main__":
    unittest.main()
