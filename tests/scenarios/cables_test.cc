// Bad cables, link training, virtual lanes and QPs that are wired by hand. scenarios/library/cables
// has the main cases.
#include <gmock/gmock.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/files.h"

namespace weft::scenarios {
namespace {

// In the star, hostN hangs on port N + 1 of switch0.
void ExpectPassOnStar(const std::string& lines) {
  EXPECT_EQ(FailureOfText(kStarIsUp + lines), "") << lines;
}

TEST(CorruptCableTest, AMadIsLostOnlyInTheDirectionThatIsNamed) {
  ExpectPassOnStar(R"(
drop SubnGet.NodeInfo link=switch0:3 from=host1 skip=1
send SubnGet.NodeInfo from=host2 to=host1
send SubnGet.NodeInfo from=host0 to=host2
send SubnGet.NodeInfo from=host1 to=host2
sleep 1ms
expect port host2:1 port_rcv_errors=0
mark
send SubnGet.NodeInfo from=host1 to=host2
expect no mad SubnGetResp.NodeInfo for=1ms
expect port host2:1 port_rcv_errors=1
expect port switch0:3 port_rcv_errors=0
send SubnGet.NodeInfo from=host1 to=host2
expect mad SubnGetResp.NodeInfo from=host2 within=1ms
)");
}

TEST(CorruptCableTest, AcksAreNamedApartAndHealEndsTheFault) {
  ExpectPassOnStar(R"(
rc a on=host1
rc b on=host2 to=a
drop ack link=host1:1 count=all
post b bytes=64 as=w
expect no completion w for=100ms
expect port switch0:2 port_rcv_errors=2
heal
expect completion w within=100ms
)");
}

TEST(CorruptCableTest, OnlyTheMulticastCopyOnThatCableIsLost) {
  ExpectPassOnStar(R"(
join host0 mgid=ff12:401b:ffff::ffff:ffff
join host1 mgid=ff12:401b:ffff::ffff:ffff
join host2 mgid=ff12:401b:ffff::ffff:ffff
sleep 1s
ud u0 on=host0
ud u1 on=host1
ud u2 on=host2
attach u1 mgid=ff12:401b:ffff::ffff:ffff mlid=0xc000
attach u2 mgid=ff12:401b:ffff::ffff:ffff mlid=0xc000
receive u1 bytes=100 as=r1
receive u2 bytes=100 as=r2
drop data link=switch0:3
post u0 bytes=8 mgid=ff12:401b:ffff::ffff:ffff mlid=0xc000
expect completion r1 within=1ms
expect no completion r2 for=1ms
expect port host2:1 port_rcv_errors=1 port_multicast_rcv_pkts=0
expect port switch0:3 port_multicast_xmit_pkts=1
)");
}

TEST(CorruptCableTest, Trap129NeedsMoreBadPacketsThanGoodOnesByTheThreshold) {
  ExpectPassOnStar(R"(
ud a on=host1
ud b on=host2
drop data link=host1:1 count=8
post a bytes=8 to=b count=10
sleep 1ms
drop data link=host1:1 count=2
post a bytes=8 to=b count=2
expect no mad SubnTrap.Notice trap_number=129 for=1ms
drop data link=host1:1
post a bytes=8 to=b
expect mad SubnTrap.Notice from=switch0 trap_number=129 port_no=2 within=1ms
expect port switch0:2 port_rcv_errors=11 local_link_integrity_errors=1 link_error_recovery_counter=1
sleep 3s
expect count mad SubnTrap.Notice trap_number=129 is=1
)");
}

TEST(CorruptCableTest, TheSmBringsUpAFabricWithAMarginalCable) {
  EXPECT_EQ(FailureOfText(R"(fabric fattree radix=4
drop *.* link=host0:1 count=all chance=5%
sm start on=host0
expect subnet up within=60s
)"),
            "");
}

TEST(LinkTrainingTest, ALinkTakesTheBestThatBothEndsEnableAndItsCableCarries) {
  const struct {
    const char* built;
    const char* cable;
    const char* enabled;  // At the switch's end.
    const char* active;
  } cases[] = {
      {"4xQDR", "4xQDR", "link_width_enabled=1", "link_width_active=1 link_speed_active=4"},
      {"4xQDR", "4xDDR", "link_speed_enabled=5", "link_width_active=2 link_speed_active=1"},
      {"12xQDR", "8xQDR", "link_width_enabled=11", "link_width_active=2"},
      {"4xHDR", "4xEDR", "", "link_speed_ext_active=2 link_speed_ext_supported=7"},
      {"4xHDR", "4xHDR", "link_speed_ext_enabled=1", "link_speed_ext_active=1"},
      {"4xHDR", "4xHDR", "link_speed_ext_enabled=30",
       "link_speed_ext_active=0 link_speed_active=4"},
      {"4xQDR", "4xEDR", "", "link_speed_ext_active=2 link_speed_ext_supported=3"},
      {"4xQDR", "1xQDR", "link_width_enabled=2", "state=DOWN"},
  };
  for (const auto& [built, cable, enabled, active] : cases) {
    // Bit 31 is refused by a switch with no extended speeds, and needed by one that has them.
    const bool is_extended = std::string(enabled).find("ext") != std::string::npos;
    const std::string text =
        absl::StrFormat(R"(fabric star hosts=3 rate=%s
sm start on=host0
expect subnet up
link up host1:1 rate=%s
sleep 1s
sm kill on=host0
send SubnSet.PortInfo from=host0 to=switch0 mad.attribute_modifier=%#x neighbor_mtu=5 %s
sleep 1ms
reboot host1
expect port host1:1 %s
)",
                        built, cable, is_extended ? 0x8000'0002 : 2, enabled, active);
    EXPECT_EQ(FailureOfText(text), "") << text;
  }
}

TEST(LinkTrainingTest, ASlowCableTakesItsRateAlongUntilItIsReplaced) {
  ExpectPassOnStar(R"(
link up host1:1 rate=1xSDR
recable switch0:2 switch0:3
expect subnet up
expect port switch0:3 link_width_active=1 link_width_supported=3
expect port switch0:2 link_width_active=2
link up host1:1 rate=4xQDR
expect subnet up
expect port switch0:3 link_width_active=2 link_speed_active=4 link_downed_counter=2
link up host1:1 rate=4xQDR
expect port switch0:3 state=ACTIVE
)");
}

TEST(RecableTest, ALoopbackPlugMovesToAnyPortAndBack) {
  const test::TempDir files;
  const std::string topology = files.Write("plug.net", R"(Switch 4 "hub"
[1] "a"[1]
[2] "b"[1]
[3] "hub"[3]
[4] "hub"[4]

Hca 1 "a"
[1] "hub"[1]

Hca 1 "b"
[1] "hub"[2]
)");
  for (const std::string port : {"hub:1", "hub:2", "hub:4", "a:1", "b:1"}) {
    const std::string swap = "recable hub:3 " + port + "\nexpect subnet up within=30s\n";
    EXPECT_EQ(FailureOfText(absl::StrCat("fabric file path=\"", topology,
                                         "\"\nsm start on=a\nexpect subnet up\n", swap, swap,
                                         "expect lft hub lid=$b.lid port=2\n")),
              "")
        << port;
  }
}

// host1 and host2 write to host0 on SLs 1 and 2. The first gets `share` of the link's 4 GB/s.
TEST(VirtualLaneTest, BandwidthFollowsTheTablesThatTheSmWrote) {
  const std::pair<const char*, double> cases[] = {
      {"qos FALSE", 0.5},
      {"qos TRUE\nqos_vlarb_low 1:10,2:40", 0.2},
      {"qos TRUE\nqos_vlarb_low 1:200,2:100,1:200", 0.8},
      {"qos TRUE\nqos_vlarb_low 1:10,2:40\nqos_sl2vl 0,2,1", 0.8},
      {"qos TRUE\nqos_vlarb_low 1:10,2:40\nqos_sl2vl 0,1,1", 0.5},
      {"qos TRUE\nqos_vlarb_high 1:1\nqos_vlarb_low 2:255", 0.5},
      {"qos TRUE\nqos_vlarb_high 1:1\nqos_vlarb_low 2:255\nqos_high_limit 3", 0.75},
      {"qos TRUE\nqos_vlarb_high 1:1\nqos_vlarb_low 2:255\nqos_high_limit 255", 1},
      {"qos TRUE\nqos_vlarb_low 1:1", 1},
  };
  const test::TempDir files;
  for (const auto& [options, share] : cases) {
    const double nanoseconds = 1e8 / 4 / share;
    EXPECT_EQ(FailureOfText(absl::StrFormat(R"(fabric star hosts=3
sm start on=host0 config="%s"
expect subnet up
rc a on=host0
rc b on=host0
rc one on=host1 to=a sl=1
rc two on=host2 to=b sl=2
post one bytes=100000000 as=x
post two bytes=1000000000 as=y
expect completion x after=%.0fns within=%.0fns
expect completion y
)",
                                            files.Write("qos.conf", absl::StrCat(options, "\n")),
                                            nanoseconds, nanoseconds * 1.01)),
              "")
        << options;
  }
}

TEST(VirtualLaneTest, NewWeightsActOnRunningFlowsAndVl15LosesData) {
  const test::TempDir files;
  EXPECT_EQ(
      FailureOfText(absl::StrFormat(
          R"(fabric star hosts=3
sm start on=host0 config="%s"
expect subnet up
rc a on=host0
rc b on=host0
rc c on=host0
rc one on=host1 to=a sl=1
rc two on=host2 to=b sl=2
rc three on=host2 to=c sl=3
post one bytes=400000000 as=x
post two bytes=2000000000
post three bytes=64 as=z
sleep 100ms
sm sweep on=host0 config="%s"
expect completion x after=95ms within=105ms
expect completion z status=RETRY_EXC_ERR
expect port switch0:3 port_rcv_switch_relay_errors=8
)",
          files.Write("a.conf", "qos TRUE\nqos_swe_sl2vl 0,1,2,15\nqos_vlarb_low 1:1,2:3\n"),
          files.Write("b.conf", "qos TRUE\nqos_swe_sl2vl 0,1,2,15\nqos_vlarb_low 1:3,2:1\n"))),
      "");
}

TEST(WiredQpTest, BothEndsSendReadAndWrite) {
  ExpectPassOnStar(R"(
rc a on=host1
post a bytes=8 fails=FAILED_PRECONDITION
rc b on=host2 to=a
receive b bytes=8 as=r
post a data="hello"
expect completion r data="hello"
post b bytes=10000 op=read as=x
post a bytes=10000 as=y
expect completion x
expect completion y
rc c on=host0 to=a fails=FAILED_PRECONDITION
rc d on=host0 p_key_index=64 fails=INVALID_ARGUMENT
destroy a
post b bytes=8 as=z
expect completion z status=RETRY_EXC_ERR after=536ms within=538ms
)");
}

TEST(CableStatementsTest, MistakesAreRefusedWithTheirCause) {
  for (const auto& [line, cause] : {std::pair("delay REQ by=1s link=host1:1", "only for 'drop'"),
                                    {"refuse REQ link=host1:1", "only for 'drop'"},
                                    {"drop data link=host1", "names no port"},
                                    {"link up host1:1 rate=fast", "such as 4xEDR"},
                                    {"link down host1:1 rate=4xSDR", "rate"},
                                    {"rc a on=switch0", "needs a host"},
                                    {"rc a on=host1 sl=1", "sl= goes with to="},
                                    {"rc a on=host1 to=a", "'a'"}}) {
    const std::string failure = FailureOfText(absl::StrCat(kStarIsUp, line, "\n"));
    EXPECT_THAT(failure, testing::StartsWith("refused: ")) << line;
    EXPECT_THAT(failure, testing::HasSubstr(cause)) << line;
  }
}

}  // namespace
}  // namespace weft::scenarios
