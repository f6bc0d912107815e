"""rdma-core's own tests, which Debian ships with python3-pyverbs, against Linux's results."""

import re
import unittest
from pathlib import Path

from fabric import FabricTest

SUITE = Path("/usr/share/doc/rdma-core/tests")
PASS_ON_LINUX = Path(__file__).with_name("pass_on_soft_roce")
NEEDS_ETHERNET = {"test_addr.AHTest.test_create_ah_roce"}
# Soft-RoCE of Linux 6.1 fails it too, with the same completion status.
FAILS_ON_LINUX = {"test_qpex.QpExTestCase.test_qp_ex_rc_atomic_write"}


class Pyverbs(FabricTest):
    def test_what_passes_on_soft_roce_passes_and_so_does_rdma_cm(self) -> None:
        self.do(f"sh -c 'cp -r {SUITE} tests && gunzip tests/*.gz'")
        self.start_fabric("--fabric pair --sm")
        suite = self.start("/usr/bin/python3 tests/run_tests.py --dev weft0 -v")
        suite.status()
        self.stop_fabric()

        results = dict(re.findall(r"^test\w+ \(tests\.([\w.]+)\).*?\b(ok$|ERROR$|FAIL$|skipped )",
                                  suite.output(), re.MULTILINE | re.DOTALL))
        rdma_cm = {name for name in results if name.startswith("test_rdmacm.")}
        self.assertEqual(len(rdma_cm), 10, suite.output()[-4000:])
        on_linux = {line for line in PASS_ON_LINUX.read_text().splitlines() if line[0] != "#"}
        wanted = (on_linux - NEEDS_ETHERNET) | rdma_cm
        failed = {name for name, result in results.items() if result in ("ERROR", "FAIL")}
        self.assertEqual({name for name in wanted if results.get(name) != "ok"}
                         | (failed - FAILS_ON_LINUX), set(), suite.output()[-8000:])


if __name__ == "__main__":
    unittest.main()
