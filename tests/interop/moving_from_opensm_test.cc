// `weft sm --backend umad` as an administrator meets it: beside stock OpenSM, after it, and from
// day to day. Both run on Weft's libibumad, with their files in temporary folders.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr char kRedAndBlue[] =
    "Default=0x7fff : ALL=limited, SELF=full ;\n"
    "Red=0x10, ipoib : 0x0002c90300000009=full ;\n"
    "Blue=0x20, ipoib : 0x0002c9030000000d=full ;\n";
constexpr char kOwnAddresses[] = "lmc 1\nsubnet_prefix 0xfec0000000000007\n";

class MovingFromOpenSm : public testing::Test {
 protected:
  using Process = std::unique_ptr<BackgroundProcess>;

  // On host0, with tenants, a prefix and an LMC. It has brought the subnet up on return.
  Process StartTenantsOpenSm(const std::string& more_options = "") {
    const std::string log = theirs_.Write("opensm.log", "");
    theirs_.Write("opensm.conf",
                  absl::StrCat(kOwnAddresses, more_options, "force_log_flush TRUE\nlog_file ", log,
                               "\npartition_config_file ",
                               theirs_.Write("partitions.conf", kRedAndBlue), "\n"));
    Process opensm = fabric_.Start(
        {"env", "OSM_CACHE_DIR=" + theirs_.path(), "opensm", "-F", theirs_.Path("opensm.conf")},
        "host0");
    EXPECT_TRUE(Eventually([&] { return absl::StrContains(ReadFile(log), "SUBNET UP"); }));
    return opensm;
  }

  // `folder` stands for both /etc/opensm and /var/cache/opensm.
  Process StartWeft(const TempDir& folder, const std::string& node,
                    std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(),
                 {"env", "WEFT_OPENSM_DIR=" + folder.path(), "OSM_CACHE_DIR=" + folder.path(),
                  BuildPath("weft"), "sm", "--backend", "umad"});
    return fabric_.Start(flags, node);
  }

  static void Stop(const Process& process) {
    process->Signal(SIGTERM);
    EXPECT_TRUE(process->Wait().has_value());
  }

  // Of the host at the switch's port `port`, as smpquery shows them.
  std::string KeysAt(int port) {
    return fabric_.Ask({"smpquery", "-D", "pkeys", absl::StrCat("0,1,", port)}, "host0");
  }
  std::string SettingsOfTenants() {
    std::string settings;
    for (const int port : {2, 3}) {
      settings += KeysAt(port);
      const std::string info =
          fabric_.Ask({"smpquery", "-D", "portinfo", absl::StrCat("0,1,", port), "1"}, "host0");
      for (const absl::string_view line : absl::StrSplit(info, '\n')) {
        for (const char* field : {"GidPrefix:", "LMC:", "Lid:"}) {
          if (absl::StartsWith(line, field)) absl::StrAppend(&settings, line, "\n");
        }
      }
    }
    return settings;
  }

  TempDir theirs_;
  TempDir ours_;
  ServedFabric fabric_{{"--fabric", "star:hosts=4"}};
};

TEST_F(MovingFromOpenSm, WithNoFlagsNothingChangesBesideItOrAfterIt) {
  const Process opensm = StartTenantsOpenSm();
  const std::string before = SettingsOfTenants();
  ASSERT_THAT(before, testing::AllOf(HasSubstr("0x8020"), HasSubstr("LMC:1"), HasSubstr("0xfec0")));

  const std::string names = ours_.Write("names", "0x0002c90300000004 \"admin1\"\n");
  const Process dry_run = StartWeft(ours_, "host3", {"--dry-run", "--node-name-map", names});
  EXPECT_EQ(dry_run->Wait(), 0);
  for (const char* text :
       {"The master is the SM on \"admin1", "P_Keys from 0x7fff,0x8010 to 0xffff",
        "lmc from 1 to 0", "gid_prefix from 0xfec0", "--reconfigure"}) {
    EXPECT_THAT(dry_run->out(), HasSubstr(text));
  }

  const Process on_its_port = StartWeft(ours_, "host0", {"--dry-run"});
  EXPECT_EQ(on_its_port->Wait(), 0);
  EXPECT_THAT(on_its_port->out(), HasSubstr("The master is the SM on \"host0"));

  // With the higher priority, it would be handed the subnet if it asked.
  ours_.Write("opensm.conf", "sm_priority 15\nsminfo_polling_timeout 50\npolling_retry_number 1\n");
  const Process beside = StartWeft(ours_, "host3");
  ASSERT_TRUE(beside->WaitForOutput("--reconfigure"));
  opensm->Signal(SIGHUP);
  EXPECT_TRUE(Eventually([&] {
    const std::string log = ReadFile(theirs_.Path("opensm.log"));
    return log.find("SUBNET UP") != log.rfind("SUBNET UP");
  }));
  EXPECT_THAT(ReadFile(theirs_.Path("opensm.log")), Not(HasSubstr("STANDBY")));
  Stop(opensm);
  Stop(beside);
  EXPECT_EQ(SettingsOfTenants(), before);

  const Process after = StartWeft(ours_, "host0", {"--once"});
  EXPECT_EQ(after->Wait(), 1);
  EXPECT_THAT(after->out(), HasSubstr("partition 0x0010"));
  EXPECT_EQ(SettingsOfTenants(), before);

  const Process told_to = StartWeft(ours_, "host0", {"--once", "--reconfigure"});
  EXPECT_EQ(told_to->Wait(), 0) << told_to->output();
  EXPECT_THAT(KeysAt(2), Not(HasSubstr("0x8010")));
}

TEST_F(MovingFromOpenSm, AMasterWithAnotherSmKeyIsLeftInPeace) {
  const Process opensm = StartTenantsOpenSm("sm_key 0x1234\n");
  const std::string before = SettingsOfTenants();
  for (const char* flag : {"--once", "--reconfigure"}) {
    const Process weft = StartWeft(ours_, "host3", {"-o", flag, "--priority", "15"});
    EXPECT_EQ(weft->Wait(), 1) << weft->output();
    EXPECT_EQ(SettingsOfTenants(), before);
  }
}

TEST_F(MovingFromOpenSm, EitherFollowsTheOtherOnTheSameFiles) {
  Stop(StartTenantsOpenSm());
  const std::string before = SettingsOfTenants();
  const auto reboot_tenants = [&] {
    for (const char* line : {"poweroff host1", "reboot host2", "reboot host1", "sleep 100ms"}) {
      EXPECT_TRUE(fabric_.Console(line));
    }
  };
  reboot_tenants();
  const Process weft = StartWeft(theirs_, "host0", {"--once"});
  EXPECT_EQ(weft->Wait(), 0) << weft->output();
  EXPECT_EQ(SettingsOfTenants(), before);

  // OpenSM would not choose this LID by itself, and Weft writes it back in its own words.
  theirs_.Write("guid2lid", "0x0002c90300000009 0x0040 0x0041\n");
  EXPECT_EQ(StartWeft(theirs_, "host0", {"--once"})->Wait(), 0);
  const std::string pinned = SettingsOfTenants();
  EXPECT_THAT(pinned, HasSubstr("Lid:64"));
  reboot_tenants();
  Stop(StartTenantsOpenSm());
  EXPECT_EQ(SettingsOfTenants(), pinned);
}

TEST_F(MovingFromOpenSm, TheFileThatOpenSmWritesLoadsInSilence) {
  const std::string path = ours_.Path("opensm.conf");
  fabric_.Run({"opensm", "-F", theirs_.Write("empty.conf", ""), "-c", path});
  const std::string stock = ReadFile(path);
  ASSERT_THAT(stock, HasSubstr("sm_inactive FALSE"));
  const Process weft = StartWeft(ours_, "host0", {"--once"});
  EXPECT_EQ(weft->Wait(), 0);
  EXPECT_THAT(weft->err(), HasSubstr("has read " + path));
  EXPECT_THAT(weft->err(), Not(HasSubstr(path + ":")));
  EXPECT_THAT(weft->err(), Not(HasSubstr("warning")));

  ours_.Write("opensm.conf", stock + "sm_inactive TRUE\n");
  const Process refused = StartWeft(ours_, "host0", {"--once"});
  EXPECT_EQ(refused->Wait(), 2);
  EXPECT_THAT(refused->err(), HasSubstr("cannot honour 'sm_inactive TRUE'"));

  ours_.Write("opensm.conf", stock + "guid 0x1234\n");
  const Process elsewhere = StartWeft(ours_, "host0", {"--once"});
  EXPECT_EQ(elsewhere->Wait(), 3);
  EXPECT_THAT(elsewhere->err(), HasSubstr("no port has the GUID 0x0000000000001234"));
}

TEST_F(MovingFromOpenSm, SighupRevokesATenantAndAMistakeChangesNothing) {
  ours_.Write("partitions.conf", kRedAndBlue);
  ours_.Write("opensm.conf", "sm_priority 3\n");
  const Process weft = StartWeft(ours_, "host0", {"--reconfigure"});
  ASSERT_TRUE(weft->WaitForOutput("subnet up"));
  const std::string before = SettingsOfTenants();

  int refusals = 0;
  for (const char* mistake : {"Red=0x10 ALL;\n", ""}) {
    ours_.Write("partitions.conf", mistake);
    weft->Signal(SIGHUP);
    ASSERT_TRUE(weft->WaitForOutput("the configuration stays as it was", ++refusals));
    EXPECT_EQ(SettingsOfTenants(), before);
  }

  ours_.Write("partitions.conf", "Blue=0x20 : 0x0002c9030000000d=full ;\n");
  std::filesystem::remove(ours_.Path("opensm.conf"));
  weft->Signal(SIGHUP);
  ASSERT_TRUE(weft->WaitForOutput("opensm.conf is now missing"));
  EXPECT_EQ(SettingsOfTenants(), before);

  ours_.Write("opensm.conf", "sm_priority 3\n");
  weft->Signal(SIGHUP);
  EXPECT_TRUE(Eventually([&] { return !absl::StrContains(KeysAt(2), "0x8010"); }));
  EXPECT_THAT(KeysAt(3), HasSubstr("0x7fff 0x8020"));
}

TEST_F(MovingFromOpenSm, ADaemonReopensItsLogOnSigusr1) {
  const std::string log = ours_.Path("log");
  const std::string pid_file = ours_.Path("pid");
  const std::vector<std::string> flags = {"-B", "-f", log, "-J", pid_file};
  ASSERT_EQ(StartWeft(ours_, "host0", flags)->Wait(), 0);
  const pid_t daemon = std::stoi(ReadFile(pid_file));
  EXPECT_TRUE(Eventually([&] { return absl::StrContains(ReadFile(log), "subnet up"); }));

  const Process second = StartWeft(ours_, "host0", flags);
  EXPECT_EQ(second->Wait(), 3);
  EXPECT_THAT(second->err(), HasSubstr("another subnet manager"));
  EXPECT_EQ(std::stoi(ReadFile(pid_file)), daemon);

  std::filesystem::rename(log, log + ".1");
  kill(daemon, SIGUSR1);
  EXPECT_TRUE(Eventually([&] { return std::filesystem::exists(log); }));
  kill(daemon, SIGHUP);
  EXPECT_TRUE(Eventually([&] { return absl::StrContains(ReadFile(log), "SIGHUP"); }));
  kill(daemon, SIGTERM);
  EXPECT_TRUE(Eventually([&] { return !std::filesystem::exists(pid_file); }));
}

}  // namespace
}  // namespace weft::test
