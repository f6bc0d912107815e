// The options of connect and accept, and calls on groups.
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "scenarios/runner/run.h"
#include "tests/scenarios/replay_text.h"

namespace weft::scenarios {
namespace {

using testing::HasSubstr;

std::string FailureWithListener(const std::string& lines) {
  return FailureOfText(
      absl::StrCat(kStarIsUp, "listen s on=host2 service=1 accept=manual\n", lines));
}

TEST(ConnectOptions, ReachTheWireAndBothQps) {
  const Plan plan = PlanOfText(absl::StrCat(kStarIsUp, R"(listen s on=host2 service=1 accept=manual
connect c on=host1 to=host2 service=1 retry_count=2 rnr_retry=3 ack_timeout=12 responder_resources=4 initiator_depth=5 sl=6 mtu=1024 srq=1
expect mad REQ retry_count=2 rnr_retry_count=3 primary_local_ack_timeout=12 responder_resources=4 initiator_depth=5 primary_sl=6 path_packet_payload_mtu=3 srq=1
expect event s CONNECT_REQUEST
accept s.0 rnr_retry=1 ack_timeout=9 responder_resources=3 initiator_depth=2 flow_control=0
expect mad REP rnr_retry_count=1 responder_resources=3 initiator_depth=2 end_to_end_flow_control=0 srq=0
expect event s.0 ESTABLISHED)"))
                        .value();
  weft::scenarios::Run* run = nullptr;
  std::map<std::string, std::vector<int>> qps;
  const auto read_qps = [&] {
    for (const Application& id : run->applications().all()) {
      if (id.qp() == nullptr) continue;
      const ibv_qp_attr& qp = *run->world().host(id.node)->QueryQp(id.qpn());
      qps[id.name] = {qp.retry_cnt,     qp.rnr_retry,  qp.timeout, qp.max_dest_rd_atomic,
                      qp.max_rd_atomic, qp.ah_attr.sl, qp.path_mtu};
    }
  };
  EXPECT_EQ(Replay(plan, {.before_first_line = [&](auto& begun) { run = &begun; },
                          .after_last_line = read_qps})
                .failure,
            "");
  // Each side's rnr_retry is for the other's QP, and neither reads more deeply than the other
  // serves.
  EXPECT_THAT(qps["c"], testing::ElementsAre(2, 1, 12, 2, 3, 6, IBV_MTU_1024));
  EXPECT_THAT(qps["s.0"], testing::ElementsAre(2, 3, 9, 3, 2, 6, IBV_MTU_1024));
}

TEST(ConnectOptions, DecideWhenAWriteFails) {
  // Three tries of 4.096 us x 2^14 each.
  EXPECT_EQ(
      FailureWithListener(R"(connect c on=host1 to=host2 service=1 retry_count=2 ack_timeout=14
sleep 1ms
accept s.0
expect event c ESTABLISHED
drop data count=all
post c bytes=1 as=w
expect completion w status=RETRY_EXC_ERR after=201ms within=202ms)"),
      "");
}

TEST(ConnectOptions, AreRefusedWhereTheyCannotHold) {
  const std::string connect = "connect c on=host1 to=host2 service=1";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {connect + " retry_count=8", "refused: "},
      {connect + " mtu=1500", "mtu= takes 256, 512, 1024, 2048 or 4096"},
      {connect + " initiator_depth=17", "initiator_depth is at most 16"},
      {connect + "\nsleep 1s\naccept s.0 retry_count=1", "give it to 'connect'"},
      {"sidr c on=host1 to=host2 service=1\nsleep 1s\naccept s.0 rnr_retry=1", "a UD QP"}};
  for (const auto& [lines, cause] : cases)
    EXPECT_THAT(FailureWithListener(lines), HasSubstr(cause));
}

TEST(ApplicationOptions, AnIdThatNamesAPortServesItsWholeAdapter) {
  EXPECT_EQ(FailureOfText("fabric star hosts=2 ports=2\nsm start on=host0\nexpect subnet up\n"
                          "listen s on=host1:1 service=1\ncreate c on=host0:2\n"
                          "connect c to=host1:2 service=1\nexpect event c ESTABLISHED"),
            "");
}

TEST(ApplicationOptions, ASidrRequestIsRejectedWithStatusTwoWhateverTheReason) {
  EXPECT_EQ(FailureWithListener("sidr c on=host1 to=host2 service=1\nsleep 1s\n"
                                "reject s.0 reason=5\nexpect event c UNREACHABLE reason=2"),
            "");
}

TEST(GroupCalls, FailIfTheyReachNoId) {
  EXPECT_THAT(FailureWithListener("accept s.*"), HasSubstr("s.* stands for no ID now"));
  EXPECT_THAT(FailureWithListener(
                  "connect c on=host1 to=host2 service=1 count=2\ndestroy c.*\ndisconnect c.*"),
              HasSubstr("c.* stands for no ID now"));
}

TEST(GroupCalls, ReachEveryMemberAndFailsSpeaksOfAll) {
  const std::string one_is_accepted =
      "connect c on=host1 to=host2 service=1 count=3\nsleep 1s\naccept s.0\n";
  EXPECT_EQ(FailureWithListener(one_is_accepted +
                                "accept s.* optional=1\nexpect state c.* ESTABLISHED within=1s"),
            "");
  EXPECT_THAT(FailureWithListener(one_is_accepted + "accept s.* fails=FAILED_PRECONDITION"),
              HasSubstr("1 of the 3 calls gave FAILED_PRECONDITION, first that of s.0"));
  EXPECT_EQ(FailureWithListener(one_is_accepted + "confirm s.* fails=FAILED_PRECONDITION"), "");
}

}  // namespace
}  // namespace weft::scenarios
