// The rules that hold an SM to its orders can fail. Each case tells them of other options than the
// SM has, which is to them what a defect is.
#include <gmock/gmock.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "scenarios/runner/interpreter.h"
#include "scenarios/world/sm_orders.h"
#include "tests/scenarios/replay_text.h"

namespace weft::scenarios {
namespace {

struct FalseOrder {
  const char* rule;
  std::function<void(sm::Options&)> edit;
  const char* lines;
};

std::string FailureUnder(const std::function<void(sm::Options&)>& edit, const std::string& lines) {
  const Plan plan = *PlanOfText("fabric star hosts=3");
  scenarios::Run run(plan.topology, fabric::NodeNames(plan.topology), 1, {}, {});
  Interpreter interpreter(run);
  absl::Status status = interpreter.Execute("sm start on=host0");
  sm::Options claimed;
  edit(claimed);
  run.sm_directory().SetOrders(run.sm_directory().ports().at(0), OrdersIn(claimed));
  const std::string text = "sleep 1s\n" + lines + "\nsleep 1s";
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (status.ok()) status = interpreter.Execute(std::string(line));
  }
  return std::string(status.message());
}

TEST(ManagementRules, FailOnAnSmThatDoesNotFollowItsOrders) {
  using Options = sm::Options;
  using std::chrono::seconds;
  const std::vector<FalseOrder> cases = {
      {"subnet_port_settings", [](Options& o) { o.head_of_queue_life_at_host = 15; }, ""},
      {"subnet_p_keys", [](Options& o) { o.partitions[0].members.clear(); }, ""},
      {"subnet_lanes", [](Options& o) { o.qos.enabled = true; }, ""},
      {"sm_sweeps_at_interval", [](Options& o) { o.sweep_interval = seconds(11); }, "sleep 30s"},
      {"sm_sweeps_at_interval", [](Options& o) { o.sweep_interval = seconds(9); }, "sleep 30s"},
      {"sm_sweeps_at_interval", [](Options& o) { o.force_heavy_sweep = true; }, "sleep 40s"},
      {"sm_repeats_smps", [](Options& o) { o.smp_retry.timeout /= 2; },
       "drop SubnSet.PortInfo\nreboot host1"},
      {"sm_repeats_smps", [](Options& o) { o.smp_retry.retries = 2; },
       "drop SubnSet.PortInfo to=host1 count=3\nreboot host1"},
      {"sm_answers_sm_info", [](Options& o) { o.priority = 3; },
       "send SubnGet.SMInfo from=host1 to=host0"},
      {"sa_refusals", [](Options& o) { o.sa_key = 5; },
       "query SubnAdmGetTable.NodeRecord on=host1 sa.sm_key=1"},
      {"sa_records", [](Options& o) { o.multicast = false; },
       "query SubnAdmGet.ClassPortInfo on=host1"},
      {"sa_paths", [](Options& o) { o.sa.max_rate = 3; },
       "query SubnAdmGetTable.PathRecord on=host1"},
      {"sa_groups", [](Options& o) { o.sa.validate_joins = false; },
       "join host1 mgid=ff12:401b:ffff::ffff:ffff q_key=7"},
      {"sa_services", [](Options& o) { o.sa.drop_event_subscriptions = false; },
       "query SubnAdmSet.ServiceRecord on=host2 service_id=1 service_gid=$host2.gid\nsleep 1s\n"
       "link down host2:1\nsleep 33s\nquery SubnAdmGetTable.ServiceRecord on=host1"},
      {"sa_reports", [](Options& o) { o.sa.drop_event_subscriptions = false; },
       "subscribe host2\nsleep 1s\nlink down host2:1\nsleep 33s\nlink up host2:1\nsleep 33s"},
  };
  for (const FalseOrder& order : cases) {
    EXPECT_EQ(FailureUnder([](Options&) {}, order.lines), "") << order.lines;
    EXPECT_THAT(FailureUnder(order.edit, order.lines),
                testing::HasSubstr(std::string("(rule ") + order.rule + ")"))
        << order.lines;
  }
}

TEST(SaRules, RaiseNoAlarmOverWhatIsAllowed) {
  const std::string rules = "sm sweep on=host0 partition_rules=\"Default=0x7fff : ALL=full; ";
  const std::string scenarios[] = {
      // Each copy of the request gets a table of its own.
      ("duplicate SubnAdmGetTable.*\n"
       "query SubnAdmSet.ServiceRecord service_id=0 service_gid=$host0.gid on=host0\n"
       "query SubnAdmGetTable.ServiceRecord on=host1"),
      ("rewrite SubnAdmGetResp.PathRecord set.mad.mgmt_class=0x40 set.rmpp.active=0x1\n"
       "connect client on=host1 to=host0 service=0\nsleep 1s"),
      // A key returns to an index that it had before it was given index 0.
      absl::StrCat(rules, "Red=0x10 : ALL=full;\"\nsleep 1s\n", rules,
                   "Red=0x10, indx0 : ALL=limited;\"\nsleep 1s\n", rules, "\"\nsleep 1s\n", rules,
                   "Red=0x10 : ALL=full;\"\nsleep 1s"),
  };
  for (const std::string& lines : scenarios)
    EXPECT_EQ(FailureOfText(kStarIsUp + lines), "") << lines;
}

}  // namespace
}  // namespace weft::scenarios
