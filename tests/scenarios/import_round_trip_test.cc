// The captures of our own runs, imported from each side and run again.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/text.h"
#include "scenarios/import/importer.h"
#include "scenarios/import/report.h"
#include "sim/random.h"
#include "tests/scenarios/replay_text.h"
#include "tests/support/files.h"
#include "traces/pcap/pcap_writer.h"

namespace weft::scenarios {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Two hosts connect, answer, change paths and disconnect at random, and lose a share of their
// messages. Calls that the state does not allow are passed over. Each draw has a statement of
// its own, since compilers evaluate arguments in different orders.
class LossyScenario {
 public:
  explicit LossyScenario(uint64_t seed) : random_(seed, "lossy scenario") {
    Add(absl::StrCat("fabric star hosts=3\nsm start on=host", random_.Below(3),
                     "\nexpect subnet up"));
    for (const char* host : {"1", "2"}) {
      std::string settings = OneOf({" retries=2", " retries=4", ""});
      settings += OneOf({" response_timeout=17", " response_timeout=18", " response_timeout=20"});
      Add(absl::StrCat("cm on=host", host, settings, AnyOptions({"mra_on_duplicate=21"})));
      Add(absl::StrCat("listen s", host, " on=host", host,
                       " service=1 accept=", OneOf({"auto", "auto", "manual"})));
    }
    for (uint64_t faults = random_.Between(1, 3); faults > 0; --faults) AddLoss();
    AddConnect();
    for (uint64_t steps = random_.Between(4, 16); steps > 0; --steps) {
      if (random_.Chance(2, 3)) Add("sleep " + OneOf({"1ms", "30ms", "700ms", "2s", "5s", "20s"}));
      random_.Chance(1, 4) ? AddConnect() : AddCall();
    }
    Add("sleep " + OneOf({"1s", "30s"}));
  }

  const std::string& text() const { return text_; }

 private:
  std::string OneOf(std::initializer_list<const char*> choices) {
    return choices.begin()[random_.Below(choices.size())];
  }
  void Add(const std::string& line) { absl::StrAppend(&text_, line, "\n"); }

  std::string AnyOptions(std::initializer_list<const char*> options) {
    std::string text;
    for (const char* option : options) {
      if (random_.Chance(1, 4)) absl::StrAppend(&text, " ", option);
    }
    return text;
  }

  void AddLoss() {
    const std::string type = OneOf({"*.* mad.mgmt_class=7", "*.* mad.mgmt_class=7", "REQ", "REP",
                                    "RTU", "DREQ", "DREP", "REJ", "SubnAdmGet.PathRecord"});
    Add(absl::StrCat("drop ", type, " ",
                     OneOf({"count=1", "count=3", "count=all chance=10%", "count=all chance=40%"}),
                     " optional=1"));
  }

  void AddConnect() {
    const std::string name = absl::StrCat("c", clients_++);
    const std::string ends = OneOf({" on=host1 to=host2", " on=host2 to=host1"});
    const std::string service =
        OneOf({" service=1", " service=1", " service=1", " service=1", " service=2"});
    if (clients_ > 1 && random_.Chance(1, 8))
      return Add(absl::StrCat("sidr ", name, ends, service));
    Add(absl::StrCat("connect ", name, ends, service,
                     AnyOptions({"retry_count=3", "rnr_retry=0", "ack_timeout=14",
                                 "responder_resources=4", "initiator_depth=1", "sl=2", "mtu=1024",
                                 "srq=1", "private=\"hello\"", "confirm=manual"})));
  }

  void AddCall() {
    const std::string client = absl::StrCat("c", random_.Below(clients_));
    const std::string listener = OneOf({"s1.", "s2."});
    const std::string server = absl::StrCat(listener, random_.Below(2));
    const std::string either = random_.Chance(1, 2) ? client : server;
    const std::string options =
        AnyOptions({"rnr_retry=2", "responder_resources=2", "private=\"fine\""});
    const std::vector<std::string> calls = {
        "accept " + server + options,
        "accept " + listener + "*",
        "confirm " + client,
        "disconnect " + either,
        "disconnect " + either + " private=\"bye\"",
        "reject " + either,
        "mra " + either + " timeout=22",
        "destroy " + server,
        "lap " + server + (listener == "s1." ? " to=host2" : " to=host1")};
    Add(calls[random_.Below(calls.size())] + " optional=1");
  }

  sim::Random random_;
  std::string text_;
  uint64_t clients_ = 0;
};

class ImportRoundTrip : public testing::Test {
 protected:
  struct Shares {
    int passed = 0;
    int said_why = 0;  // Failed, and the import had said that the run would.
  };

  // Returns the capture's path.
  std::string Capture(const Plan& plan, const std::string& name = "run.pcap") {
    const auto writer = traces::PcapWriter::Create(dir_.Path(name)).value();
    EXPECT_EQ(Replay(plan, {.sinks = {writer.get()}, .with_digest = false}).failure, "");
    EXPECT_TRUE(writer->Close().ok());
    return dir_.Path(name);
  }

  // `lines` follow the start of a star of three hosts.
  Import ImportOf(const std::string& lines, const std::string& side) {
    return ImportReport(Capture(PlanOfText(kStarIsUp + lines).value()), {.side = side}).value();
  }

  void JudgeBothSides(const Plan& plan, const std::string& name, Shares& shares) {
    const std::string capture = Capture(plan);
    const Report report = ReadCaptureReport(capture).value();
    if (std::ranges::none_of(report.mads, [](const ReportedMad& one) {
          return one.mad.mgmt_class() == mad::MgmtClass::kCm;
        }))
      return;
    for (const char* side : {"active", "passive"}) {
      const absl::StatusOr<Import> import = ImportReport(capture, {.side = side});
      ASSERT_TRUE(import.ok()) << name << ": " << import.status();
      const std::string failure = FailureOfText(import->scenario);
      const bool says_why = absl::StrContains(absl::StrJoin(import->remarks, "\n"), kRunStopsHere);
      ++(failure.empty() ? shares.passed : shares.said_why);
      // An import that foretells a failure must be right about that too.
      EXPECT_EQ(!failure.empty(), says_why) << name << ", " << side << ": " << failure << "\n"
                                            << absl::StrJoin(import->remarks, "\n");
    }
  }

  static void Print(const Shares& shares) {
    std::cout << shares.passed << " imports passed, and " << shares.said_why << " failed\n";
  }

  test::TempDir dir_;
};

TEST_F(ImportRoundTrip, EachScenarioOfTheLibraryPassesOrTheImportSaysWhyNot) {
  std::set<std::filesystem::path> files;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(test::SourcePath("scenarios/library"))) {
    if (entry.path().extension() == ".weft") files.insert(entry.path());
  }
  Shares shares;
  for (const std::filesystem::path& file : files) {
    const std::string text = test::ReadFile(file);
    if (absl::StrContains(text, "connect ") || absl::StrContains(text, "sidr ") ||
        absl::StrContains(text, "listen ")) {
      JudgeBothSides(Plan::Load(file).value(), file.filename(), shares);
    }
  }
  Print(shares);
  EXPECT_GE(shares.passed, 3 * shares.said_why);
  EXPECT_GE(shares.passed, 100);
}

// WEFT_IMPORT_SEEDS=1000 makes a campaign of it.
TEST_F(ImportRoundTrip, GeneratedScenariosWithLossPassOrTheImportSaysWhyNot) {
  const char* wanted = std::getenv("WEFT_IMPORT_SEEDS");
  const uint64_t seeds = ParseNumber(wanted != nullptr ? wanted : "").value_or(100);
  Shares shares;
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    const LossyScenario scenario(seed);
    JudgeBothSides(PlanOfText(scenario.text()).value(),
                   absl::StrCat("seed ", seed, "\n", scenario.text()), shares);
  }
  Print(shares);
  EXPECT_GE(shares.passed, 9 * shares.said_why);
  EXPECT_GE(shares.passed, seeds);
}

// In these, our CM speaks between a query and its answer, or a request is repeated just as the ID
// that it had made times out.
TEST_F(ImportRoundTrip, KeepsTheOrderOfWhatHappensAtAlmostTheSameTime) {
  Shares shares;
  for (const uint64_t seed : {208, 503, 552, 655, 675, 950}) {
    JudgeBothSides(PlanOfText(LossyScenario(seed).text()).value(), absl::StrCat(seed), shares);
  }
  EXPECT_EQ(shares.said_why, 0);
}

TEST_F(ImportRoundTrip, OurSideSendsTheRecordedValuesAgain) {
  const std::string lines =
      "cm on=host1 retries=6 response_timeout=18\n"
      "listen s on=host2 service=9 accept=manual\n"
      "connect c on=host1 to=host2 service=9 retry_count=2 rnr_retry=3 ack_timeout=14 sl=5 mtu=512 "
      "responder_resources=4 initiator_depth=6 srq=1 flow_control=0 psn=77 private=\"one\" "
      "confirm=manual\n"
      "sleep 1s\nmra s.0 timeout=22 private=\"two\"\nsleep 1s\n"
      "accept s.0 rnr_retry=1 responder_resources=8 initiator_depth=2 srq=1 psn=88 "
      "private=\"three\"\n"
      "sleep 1s\nconfirm c private=\"four\"\nsleep 1s\ndisconnect c private=\"five\"\nsleep 1s\n";
  const std::string same_on_the_wire =
      "expect count mad REQ retry_count=2 rnr_retry_count=3 primary_local_ack_timeout=14 "
      "primary_sl=5 "
      "path_packet_payload_mtu=2 responder_resources=4 initiator_depth=6 srq=1 "
      "end_to_end_flow_control=0 "
      "starting_psn=77 max_cm_retries=6 local_cm_response_timeout=18 private_data=\"one\" is=1\n"
      "expect count mad MRA private_data=\"two\" is=1\n"
      "expect count mad REP rnr_retry_count=1 responder_resources=8 initiator_depth=2 srq=1 "
      "starting_psn=88 "
      "private_data=\"three\" is=1\n"
      "expect count mad RTU private_data=\"four\" is=1\nexpect count mad DREQ "
      "private_data=\"five\" is=1\n";
  for (const char* side : {"active", "passive"}) {
    const Import import = ImportOf(lines, side);
    EXPECT_THAT(import.remarks, Not(Contains(HasSubstr("not kept"))));
    EXPECT_EQ(FailureOfText(import.scenario + same_on_the_wire), "") << import.scenario;
  }
}

TEST_F(ImportRoundTrip, NamesEachValueThatNoCallCanGive) {
  const Import import = ImportOf(
      "script host1\nscript host2\n"
      "send REQ from=host1 to=host2 local_comm_id=1 responder_resources=128 "
      "primary_traffic_class=106 partition_key=0x8001\n",
      "active");
  EXPECT_THAT(
      import.remarks,
      AllOf(
          Contains(HasSubstr(
              "not kept: the REQ's responder_resources=128, as the adapter's limit is 16 (frame ")),
          Contains(HasSubstr("not kept: the REQ's primary_traffic_class=106")),
          Contains(HasSubstr("not kept: the REQ's partition_key=0x8001"))));
}

TEST_F(ImportRoundTrip, KeepsTheOrderOfRepliesWhenDisconnectsCross) {
  for (const char* side : {"active", "passive"}) {
    const Import import = ImportOf(
        "listen s on=host1 service=1\nconnect c on=host2 to=host1 service=1 count=3\nsleep 1s\n"
        "disconnect c.0\ndisconnect s.1\ndisconnect s.2\ndisconnect c.2\nsleep 5s\n",
        side);
    EXPECT_THAT(import.remarks, Not(Contains(HasSubstr("inferred"))));
    EXPECT_EQ(FailureOfText(import.scenario), "") << import.scenario;
  }
}

TEST_F(ImportRoundTrip, InfersTheLossOfEachMessageFromTheRetryThatFollows) {
  for (const auto& [type, receiver] :
       {std::pair("REQ", "passive"), std::pair("REP", "active"), std::pair("RTU", "passive"),
        std::pair("DREQ", "passive"), std::pair("DREP", "active")}) {
    const Import import = ImportOf(
        absl::StrCat(
            "listen s on=host1 service=1\ndrop ", type,
            "\nconnect c on=host2 to=host1 service=1\nsleep 20s\ndisconnect c\nsleep 20s\n"),
        receiver);
    std::vector<std::string> notes = import.remarks;
    std::erase_if(notes,
                  [](const std::string& note) { return absl::StartsWith(note, "not used"); });
    EXPECT_THAT(notes, ElementsAre(HasSubstr(absl::StrCat("inferred: a ", type, " was lost"))));
    EXPECT_THAT(import.scenario, HasSubstr(absl::StrCat("\ndrop ", type, " from=")));
    EXPECT_EQ(FailureOfText(import.scenario), "") << import.scenario;
  }
}

// Otherwise an import would explain every difference away.
TEST_F(ImportRoundTrip, InfersNoLossWithoutARetry) {
  const Import import = ImportOf(
      "script host1\nscript host2\n"
      "send REQ from=host1 to=host2 local_comm_id=1 local_qpn=5\nsleep 1ms\n"
      "send REP from=host2 to=host1 local_comm_id=2 remote_comm_id=1 local_qpn=6\nsleep 1ms\n"
      "send RTU from=host1 to=host2 local_comm_id=1 remote_comm_id=2\nsleep 1s\n"
      "send DREQ from=host1 to=host2 local_comm_id=1 remote_comm_id=2 remote_qpn=6\nsleep 1s\n"
      "send DREP from=host1 to=host2 local_comm_id=7 remote_comm_id=8\n",
      "passive");
  EXPECT_THAT(import.remarks, Contains(HasSubstr("not kept: a DREQ draws no DREP")));
  EXPECT_THAT(FailureOfText(import.scenario), HasSubstr("DREP"));
}

}  // namespace
}  // namespace weft::scenarios
