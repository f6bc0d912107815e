// What a new master keeps of an earlier one's work: its settings, and its LIDs.
#include <functional>

#include "sm/config/lid_store.h"
#include "sm/config/named_files.h"
#include "tests/sm/testbed.h"
#include "tests/support/status.h"

namespace weft::sm {
namespace {

using std::chrono_literals::operator""s;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kTwoTenants[] =
    "Default=0x7fff : ALL=full; Red=0x10 : 0x0002c90300000009=full; "
    "Blue=0x20 : 0x0002c9030000000d=full;";

Options GuardedOptions(const std::string& rules = "") {
  Configuration configuration;
  EXPECT_TRUE(SetPartitionRules(*TextFile::FromMemory("rules", rules), configuration).ok());
  configuration.options.reconfigure = false;
  return configuration.options;
}

Options GuardedOptionsWith(const std::function<void(Options&)>& change) {
  Options options = GuardedOptions();
  change(options);
  return options;
}

// Leaves the subnet as an SM on host0 with `options` does.
void ConfigureAndLeave(Testbed& bed, const Options& options) {
  bed.Start("host0", options);
  bed.Run(1s);
  ASSERT_TRUE(bed.IsUp("host0"));
  bed.Kill("host0");
  bed.Run(1s);
  bed.ClearHistory();
}

struct HeldSetting {
  Options options;
  std::string objection;
};

std::vector<HeldSetting> HeldSettings() {
  return {{GuardedOptions(kTwoTenants), "partition 0x0020"},
          {GuardedOptions("Default=0x7fff : ALL=limited;"), "limited members"},
          {GuardedOptionsWith([](Options& o) { o.gid_prefix = 0xfec0ULL << 48; }), "prefix 0xfec0"},
          {GuardedOptionsWith([](Options& o) { o.lmc = 2; }), "LMC 2"}};
}

TEST(TakeoverTest, AnSmThatWasNotToldOfASettingSendsNoSet) {
  for (const auto& [options, objection] : HeldSettings()) {
    SCOPED_TRACE(objection);
    Testbed bed("star:hosts=4");
    ConfigureAndLeave(bed, options);
    SubnetManager& sm = bed.Start("host3", GuardedOptions());
    bed.Run(120s);
    EXPECT_NE(sm.state(), State::kMaster);
    EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
    EXPECT_THAT(sm.summary().objections, Contains(HasSubstr(objection)));
    EXPECT_THAT(bed.log(), HasSubstr("--reconfigure"));

    ASSERT_TRUE(sm.Reload(options).ok());
    bed.Run(2s);
    EXPECT_EQ(sm.state(), State::kMaster);
    EXPECT_EQ(bed.CountSent("SubnSet.P_KeyTable") > 0, objection == "limited members")
        << "only the SM's own port gains a key";
  }
}

TEST(TakeoverTest, AStandbyNeitherAsksForAHandoverNorFailsOver) {
  for (const auto& [options, objection] : HeldSettings()) {
    SCOPED_TRACE(objection);
    Testbed bed("star:hosts=4");
    const SubnetManager& master = bed.Start("host0", options);
    bed.Run(1s);
    const SubnetManager& sm =
        bed.Start("host3", GuardedOptionsWith([](Options& o) { o.priority = 15; }));
    bed.Run(60s);
    EXPECT_EQ(master.state(), State::kMaster);
    EXPECT_EQ(bed.CountSent("SubnSet.SMInfo"), 0);
    bed.Kill("host0");
    bed.ClearHistory();
    bed.Run(120s);
    EXPECT_NE(sm.state(), State::kMaster);
    EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  }
}

TEST(TakeoverTest, AStandbyLooksAgainWhenTheMasterDies) {
  Testbed bed("star:hosts=4");
  SubnetManager& master = bed.Start("host0", GuardedOptions());
  bed.Run(1s);
  const SubnetManager& standby = bed.Start("host3", GuardedOptions());
  bed.Run(5s);
  ASSERT_TRUE(master.Reload(GuardedOptions(kTwoTenants)).ok());
  bed.Run(1s);
  bed.Kill("host0");
  bed.ClearHistory();
  bed.Run(120s);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  EXPECT_THAT(standby.summary().objections, Contains(HasSubstr("partition 0x0010")));
}

TEST(TakeoverTest, TheSwitchPortOfARebootedTenantStillCounts) {
  Testbed bed("star:hosts=4");
  ConfigureAndLeave(bed, GuardedOptions("Default=0x7fff : ALL=full; A=0x10 : 0x0002c90300000009;"));
  bed.Reboot("host1");
  bed.Run(1s);
  const SubnetManager& sm = bed.Start("host0", GuardedOptions());
  bed.Run(30s);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  EXPECT_THAT(sm.summary().objections, Contains(HasSubstr("partition 0x0010")));
}

TEST(TakeoverTest, ATableThatCannotBeReadIsNoLeaveToEraseIt) {
  Testbed bed("star:hosts=4");
  ConfigureAndLeave(bed, GuardedOptions(kTwoTenants));
  fabric::Fault loss = Testbed::FaultOn("SubnGet.P_KeyTable");
  loss.count.reset();
  bed.fabric().AddFault(loss);
  bed.Start("host3", GuardedOptions());
  bed.Run(120s);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
}

TEST(TakeoverTest, DefaultsAndReconfigureAreNoObstacle) {
  Testbed bed("star:hosts=4");
  ConfigureAndLeave(bed, GuardedOptions());
  Options tenants = GuardedOptions(kTwoTenants);
  tenants.lmc = 1;
  bed.Start("host3", tenants);
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host3"));
  EXPECT_THAT(bed.log(), Not(HasSubstr("duplicate LID")));
  bed.Kill("host3");

  bed.Start("host0", GuardedOptionsWith([](Options& o) { o.reconfigure = true; }));
  bed.Run(1s);
  EXPECT_TRUE(bed.IsUp("host0"));
  EXPECT_EQ(bed.PortOf("host1").lmc(), 0);
  EXPECT_THAT(bed.PortOf("host1").p_keys(), Not(Contains(PKey(0x8010))));
}

TEST(TakeoverTest, ADryRunNamesTheMasterAndWhatWouldChange) {
  Testbed bed("star:hosts=4");
  Options running = GuardedOptions(kTwoTenants);
  running.lmc = 1;
  running.m_key = MKey(0x5ec2e7);
  bed.Start("host0", running);
  bed.Run(1s);
  bed.ClearHistory();
  const SubnetManager& sm =
      bed.Start("host3", GuardedOptionsWith([](Options& o) { o.dry_run = true; }));
  bed.Run(1s);
  EXPECT_EQ(bed.CountSent("SubnSet.*"), 0);
  const Summary summary = sm.summary();
  EXPECT_THAT(summary.master, HasSubstr("host0"));
  EXPECT_THAT(summary.changes, Contains(HasSubstr("from 0xffff,0x8010 to 0xffff: \"host1")));
  EXPECT_THAT(summary.changes, Contains(HasSubstr("lmc from 1 to 0")));
  EXPECT_THAT(summary.changes, Contains(HasSubstr("m_key removed: all 5 end ports")));
  EXPECT_THAT(summary.changes, Not(Contains(HasSubstr("5ec2e7"))));
}

class StoredLidsTest : public testing::Test {
 protected:
  StoredLidsTest() { options_.lid_store = store_; }

  LidRange RangeOf(const char* node, uint16_t lid) {
    return {bed_.fabric().topology().port({bed_.Id(node), 1}).guid, Lid(lid), Lid(lid)};
  }

  Testbed bed_{"star:hosts=4"};
  std::shared_ptr<LidStore> store_ = std::make_shared<MemoryLidStore>();
  Options options_;
};

TEST_F(StoredLidsTest, AreGivenAndKeptForAbsentPorts) {
  const LidRange absent{Guid(0x77), Lid(1), Lid(2)};
  ASSERT_TRUE(store_->Save({absent, RangeOf("host2", 40), RangeOf("host3", 40)}).ok());
  bed_.Start("host0", options_);
  bed_.Run(1s);
  EXPECT_TRUE(bed_.IsUp("host0"));
  EXPECT_EQ(bed_.PortOf("host2").lid(), Lid(40));
  EXPECT_THAT(bed_.log(), HasSubstr("the stored LIDs 40 to 40"));
  EXPECT_THAT(store_->Load(), testing::AllOf(testing::SizeIs(6), Contains(absent)));
}

TEST_F(StoredLidsTest, DoNotReaddressWhatAnotherSmHasSinceSetUp) {
  for (const bool honor : {false, true}) {
    ConfigureAndLeave(bed_, Options());
    const Lid in_use = bed_.PortOf("host2").lid();
    ASSERT_TRUE(store_->Save({RangeOf("host2", 40)}).ok());
    options_.honor_stored_lids = honor;
    bed_.Start("host3", options_);
    bed_.Run(1s);
    EXPECT_EQ(bed_.PortOf("host2").lid(), honor ? Lid(40) : in_use);
    bed_.Kill("host3");
  }
}

TEST_F(StoredLidsTest, CanBeEditedBetweenTwoRunsOnOnePort) {
  ConfigureAndLeave(bed_, options_);
  ASSERT_TRUE(store_->Save({RangeOf("host2", 40)}).ok());
  bed_.Start("host0", options_);
  bed_.Run(1s);
  EXPECT_EQ(bed_.PortOf("host2").lid(), Lid(40));
}

TEST_F(StoredLidsTest, AreLeftAloneByADryRun) {
  options_.dry_run = true;
  const SubnetManager& sm = bed_.Start("host0", options_);
  bed_.Run(1s);
  EXPECT_EQ(sm.summary().hosts, 4);
  EXPECT_THAT(store_->Load(), testing::IsEmpty());
}

}  // namespace
}  // namespace weft::sm
