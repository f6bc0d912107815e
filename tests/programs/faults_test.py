"""What befalls rping when cables and programs fail, under our SM and under stock OpenSM."""

import signal
import unittest

from fabric import FabricTest, Program

# host1 and host2 hang on switch1 and switch2, whose cable leaves by switch1:2.
RING = "--fabric ring:switches=3"


class UnderOurSm(FabricTest):
    def bring_up(self, subnet_timeout: int = 18) -> None:
        self.start_fabric(RING)
        self.console(f"sm start on=host0 subnet_timeout={subnet_timeout}")
        self.console("expect subnet up within=120s")

    def start_rping(self) -> tuple[Program, Program]:
        server = self.start_server("rping -s")
        client = self.start("stdbuf -oL rping -c -a host1 -V -v -d", "host2")
        client.wait_for("ping data", 50)
        return server, client

    def tearDown(self) -> None:
        self.stop_fabric()

    def test_it_goes_on_after_a_reroute_and_hears_that_the_server_was_killed(self) -> None:
        self.bring_up()
        server, client = self.start_rping()
        self.console("expect port switch1:2 port_xmit_pkts=200..")
        self.console("link down switch1:2")
        client.wait_for("ping data", client.output().count("ping data") + 20)

        server.process.send_signal(signal.SIGKILL)
        client.wait_for("RDMA_CM_EVENT_DISCONNECTED")

    def test_with_no_path_its_retries_run_out(self) -> None:
        self.bring_up(subnet_timeout=14)  # With the default, that takes 17 s.
        ends = self.start_rping()
        self.console("link down host1:1")
        # The end whose turn it is to send gets IBV_WC_RETRY_EXC_ERR.
        self.weft.wait_until(lambda: any("failed status 12" in end.output() for end in ends))


class UnderOpenSm(UnderOurSm):
    def bring_up(self, subnet_timeout: int = 18) -> None:
        self.start_fabric(RING)
        self.start_opensm(f"subnet_timeout {subnet_timeout}")


if __name__ == "__main__":
    unittest.main()
