// The rules that hold CMs and QPs to their models. A test plays the defect: it does in the name of
// a CM or QP what neither would do.
#include <gmock/gmock.h>

#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "fabric/data/data_plane.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/runner/interpreter.h"
#include "tests/scenarios/replay_text.h"

namespace weft::scenarios {
namespace {

// The application `c` has sent a REQ and a write, and has the answer to neither.
struct ModelledRun {
  ModelledRun() {
    EXPECT_EQ(Do("sm start on=host0\nexpect subnet up\nlisten s on=host2 service=1\n"
                 "connect c on=host1 to=host2 service=1\nsleep 1ms\n"
                 "drop ack\npost c bytes=64\nreceive c bytes=64\n"
                 "drop REQ\nconnect late on=host1 to=host2 service=1\nsleep 1ms"),
              "");
  }

  // Returns the first failure.
  std::string Do(const std::string& lines) {
    for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
      const absl::Status status = interpreter.Execute(std::string(line));
      if (!status.ok()) return std::string(status.message());
    }
    return "";
  }
  Application& Id(const std::string& name) {
    return *std::ranges::find(run.applications().all(), name, &Application::name);
  }
  void Emit(mad::EventBody body) {
    std::visit([&](auto& one) { run.world().fabric().Emit(Id("c").node, std::move(one)); }, body);
  }
  void Submit(fabric::Burst::Kind kind) {
    run.world().fabric().data_plane().SendAndForget(
        {Id("c").node, 1}, {.kind = kind, .sender = {Id("c").node, Id("c").qpn()}});
  }

  const Plan plan = *PlanOfText("fabric star hosts=3");
  Run run{plan.topology, fabric::NodeNames(plan.topology), 1, {}, {}};
  Interpreter interpreter{run};
};

TEST(ModelRules, EachDefectBreaksItsRule) {
  using mad::Subject;
  const std::vector<std::pair<const char*, std::function<void(ModelledRun&)>>> defects = {
      {"cm_waits_as_agreed",
       [](ModelledRun& in) {
         in.Emit(mad::StateChanged{Subject::kCmId, in.Id("late").comm_id.value(), "REQ_SENT",
                                   "IDLE", "timeout"});
       }},
      {"cm_takes_each_step",
       [](ModelledRun& in) {
         in.Emit(mad::StateChanged{Subject::kCmId, 7, "", "REQ_RCVD", "REQ"});
       }},
      {"cm_diagnoses_truly",
       [](ModelledRun& in) {
         in.Emit(mad::StaleConnection{mad::StaleConnection::Identifier::kCommId});
       }},
      {"cm_sets_up_qps_as_agreed",
       [](ModelledRun& in) {
         const mad::QpChange reads_only{{.qp_access_flags = IBV_ACCESS_REMOTE_READ},
                                        IBV_QP_ACCESS_FLAGS};
         EXPECT_TRUE(in.Id("late").qp()->Modify(reads_only).ok());
         in.Do("sleep 7s");
       }},
      {"qp_sends_what_was_posted", [](ModelledRun& in) { in.Submit(fabric::Burst::Kind::kWrite); }},
      {"qp_answers_what_came", [](ModelledRun& in) { in.Submit(fabric::Burst::Kind::kAck); }},
      {"qp_waits_as_agreed",
       [](ModelledRun& in) {
         in.Emit(mad::TimerFired{"RC ACK timeout"});
         in.Submit(fabric::Burst::Kind::kWrite);
       }},
      {"qp_changes_only_with_cause",
       [](ModelledRun& in) {
         in.Emit(mad::Raised{Subject::kQp, in.Id("c").qpn().value(), "PATH_MIG"});
       }},
      {"qp_completes_truly", [](ModelledRun& in) {
         in.Id("c").qp()->set_completion_handler(nullptr);
         in.Do("sleep 3s\npost c bytes=1");
       }}};
  EXPECT_EQ(ModelledRun().Do("sleep 20s\npost c bytes=1"), "");
  for (const auto& [rule, defect] : defects) {
    ModelledRun in;
    defect(in);
    EXPECT_THAT(std::string(in.run.CheckInvariants().message()),
                testing::HasSubstr(absl::StrCat("(rule ", rule, ")")));
  }
}

TEST(ModelRules, LeaveANodeThatHoldsManyIds) {
  const auto judged = [](int connections) {
    const Outcome outcome = Replay(
        *PlanOfText(absl::StrCat(kStarIsUp, "listen s on=host2 service=1\nconnect c on=host1 ",
                                 "to=host2 service=1 count=", connections, "\nsleep 1s")));
    EXPECT_EQ(outcome.failure, "");
    return std::ranges::find(outcome.rules, "cm_sends_what_is_due", &RuleCount::name)->judged;
  };
  // A REQ, a REP and an RTU, and a DREQ from each side that each finds no ID to answer it.
  EXPECT_EQ(judged(60), 60 * 7);
  EXPECT_LT(judged(600), 600);
}

}  // namespace
}  // namespace weft::scenarios
