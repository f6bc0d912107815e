"""The .deb, unpacked outside the checkout: the program, and the examples built against it."""

import shutil
import unittest

from desk import BUILD, ROOT, Desk

FAILING_TEST = """
#include "fixture/fabric_test.h"
using Own = weft::fixture::FabricTest;
TEST_F(Own, DISABLED_Fails) {
  Explore("pair", 5, 9, [](weft::fixture::Simulation& fabric) {
    const char* fault = fabric.seed() == 7 ? "drop *.* count=all\\n" : "";
    const std::string lines = std::string(fault) + "sm start on=host0\\nexpect subnet up";
    EXPECT_TRUE(weft::fixture::Ok(fabric.Run(lines)));
  });
}
"""


class Installed(Desk):
    def test_the_package(self) -> None:
        self.do("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.folder)
        package = next(self.folder.glob("weft_*.deb"))
        depends = self.do("dpkg-deb", "--field", package, "Depends")
        for library in (
            "libabsl",
            "libibumad3",
            "libibverbs1",
            "libpcap",
            "libprotobuf",
            "libsimgrid",
        ):
            self.assertIn(library, depends)
        self.do("dpkg-deb", "--extract", package, "root")
        prefix = self.folder / "root/usr"
        self.environment["PATH"] = self.environment["PATH"].replace(
            str(BUILD), str(prefix / "bin"), 1
        )

        self.assertIn(str(prefix), self.do("weft", "list", "--json"))
        self.assertIn(" passed, 0 failed", self.do("weft", "run", "library"))
        self.assertEqual(
            self.do("weft", "exec", "--fabric", "fattree:radix=4", "--", "ibnetdiscover").count(
                "\nSwitch\t"
            ),
            20,
        )
        self.assertIn("ibverbs-providers", depends)
        pings = self.do(
            "weft", "exec", "--fabric", "pair", "--sm", "--", "sh", "-c",
            "WEFT_NODE=host1 rping -s -C 1 & until rping -c -a host1 -C 1 -v; do sleep 1; done;"
            " cat /proc/$PPID/maps /proc/self/maps",
        )
        self.assertIn("rdma-ping-0", pings)
        self.assertIn(str(prefix / "lib/weft/libweft_simgrid.so"), pings)
        self.assertNotIn(str(BUILD), pings)
        self.assertTrue((prefix / "share/man/man1/weft.1").exists())
        # The unit is there, and neither a link nor a script of the package enables it.
        self.assertEqual(
            list((self.folder / "root").rglob("weft-sm.service")),
            [prefix / "lib/systemd/system/weft-sm.service"],
        )
        self.do("dpkg-deb", "--control", package, "control")
        for hook in (self.folder / "control").glob("p*"):
            self.assertNotRegex(hook.read_text(), "systemctl|systemd|weft-sm")
        for words, offered in (
            ("sm --reco", "--reconfigure"),
            ("sm --hon", "--honor_guid2lid"),
            ("tr", "trace"),
            ("trace w", "why"),
            ("run --ht", "--html"),
            ("run lost-r", "lost-rtu"),
        ):
            script = (
                '. "$0"; COMP_WORDS=(weft $1); COMP_CWORD=$(wc -w <<<"$1"); _weft; echo'
                ' "${COMPREPLY[@]}"'
            )
            self.assertEqual(
                self.do(
                    "bash", "-c", script, prefix / "share/bash-completion/completions/weft", words
                ).strip(),
                offered,
            )

        examples = shutil.copytree(ROOT / "examples", self.folder / "examples")
        with (examples / "routing_test.cc").open("a") as source:
            source.write(FAILING_TEST)
        self.do(
            "cmake",
            "-G",
            "Ninja",
            "-S",
            examples,
            "-B",
            "own",
            f"-DCMAKE_PREFIX_PATH={prefix}",
            "-DCMAKE_UNITY_BUILD=ON",
            "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror -Wno-missing-field-initializers",
        )
        self.do("cmake", "--build", "own")
        self.assertRegex(
            self.do("ctest", "--test-dir", "own", "--output-on-failure"),
            r"(?s)Echo.GetsThrough.*OwnEngine.*lost-rep \.+ +Passed",
        )

        failed = self.attempt(
            "own/examples", "--gtest_also_run_disabled_tests", "--gtest_filter=Own.*"
        )
        self.assertEqual(failed.returncode, 1)
        self.assertRegex(failed.stdout, r"(?s)why:.*is dropped.*WEFT_SEED=7")
        self.assertEqual(
            [trace.name for trace in self.folder.glob("*.trace")], ["Own.DISABLED_Fails.7.trace"]
        )
        self.assertIn("drop *.*", self.do("weft", "trace", "why", "Own.DISABLED_Fails.7.trace"))


if __name__ == "__main__":
    unittest.main()
