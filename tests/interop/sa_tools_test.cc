// Stock osmtest and saquery use our SA, and saquery prints for it what it prints for OpenSM.
#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

size_t CountLinesWith(const std::string& text, absl::string_view part) {
  const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
  return std::ranges::count_if(lines, [&](auto line) { return absl::StrContains(line, part); });
}

class Osmtest : public testing::Test {
 protected:
  void ExpectToPass(const char* flow) {
    // Some flows write files into the working folder.
    EXPECT_THAT(fabric_.Ask({"env", "-C", dir_.path(), "osmtest", "-f", flow, "-i", inventory_}),
                testing::HasSubstr("\" PASS"));
  }

  // It has 20 switches of 4 ports, 16 hosts and 48 cables.
  const ServedFabric fabric_{{"--fabric", "fattree:radix=4", "--sm"}};
  const TempDir dir_;
  const std::string inventory_ = dir_.Path("osmtest.dat");
};

TEST_F(Osmtest, TakesAWholeInventoryAndValidatesIt) {
  ExpectToPass("c");
  const std::string inventory = ReadFile(inventory_);
  EXPECT_EQ(CountLinesWith(inventory, "DEFINE_NODE"), 36);
  EXPECT_EQ(CountLinesWith(inventory, "DEFINE_PORT"), 20 * 5 + 16);
  EXPECT_EQ(CountLinesWith(inventory, "DEFINE_LINK"), 2 * 48);
  EXPECT_EQ(CountLinesWith(inventory, "DEFINE_PATH"), 36 * 36);
  ExpectToPass("v");
}

TEST_F(Osmtest, PassesTheMulticastFlow) { ExpectToPass("m"); }
TEST_F(Osmtest, PassesTheServiceFlow) { ExpectToPass("s"); }
TEST_F(Osmtest, PassesTheQosFlow) {
  ExpectToPass("c");
  ExpectToPass("q");
  EXPECT_GT(CountLinesWith(ReadFile(dir_.Path("qos.txt")), "VL"), 0);
}

struct SaQuery {
  std::string arguments;
  size_t records;
  std::string ignored_field;
};

// What saquery prints, a record at a time and sorted.
std::vector<std::string> RecordsFor(const ServedFabric& fabric, const SaQuery& query) {
  const std::string text = fabric.Ask(absl::StrSplit("saquery " + query.arguments, ' '));
  std::vector<std::string> records;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (records.empty() || (line[0] != '\t' && absl::StrContains(line, " dump"))) {
      records.emplace_back();
    }
    if (query.ignored_field.empty() || !absl::StrContains(line, query.ignored_field)) {
      absl::StrAppend(&records.back(), line, "\n");
    }
  }
  std::ranges::sort(records);
  return records;
}

// Gives the SA two members of a group, a service and a subscription.
void Populate(const ServedFabric& fabric) {
  for (const char* line : {
           "join host1 mgid=ff12:401b:ffff::ffff:ffff",
           "join switch1 mgid=ff12:401b:ffff::ffff:ffff",
           "query SubnAdmSet.ServiceRecord on=host1 service_id=7 service_gid=$host1.gid "
           "service_p_key=0xffff service_name=\"disk\" service_data16_2=9",
           "query SubnAdmSet.InformInfo on=host1 subscribe=1 is_generic=1 lid_range_begin=0xffff "
           "type=0xffff trap_number=65 producer_type=0xffffff",
       }) {
    ASSERT_TRUE(fabric.Console(line));
  }
  ASSERT_TRUE(Eventually([&] {
    return !fabric.Ask({"saquery", "IIR"}).empty() &&
           absl::StrContains(fabric.Ask({"saquery", "MFTR"}), "0x0003");
  }));
}

TEST(Saquery, PrintsWhatItPrintsForOpenSm) {
  // Three switches of three ports, each with a host. Every shortest path is the only one.
  const ServedFabric fabric({"--fabric", "ring:switches=3", "--sm", "--routing", "minhop"});
  const std::vector<SaQuery> queries = {
      {"NR", 6},
      {"NR 2", 1},
      {"PIR", 15, "PartEnforce"},
      {"SWIR", 3, "MulticastFDBTop"},
      {"LR", 12},
      {"LFTR", 3},
      {"MFTR", 1},
      {"SL2VL", 3 * 16 + 3},
      {"VLAR", 15 * 4},
      {"PKTR --smkey 1", 3 * 5 + 3 * 2, "Block"},
      {"GIR", 6},
      {"SMIR", 1, "ActCount"},
      {"PR", 36},
      {"PR --slid 1 --mtu 0x44", 6},
      {"PR --dgid ff12:401b:ffff::ffff:ffff", 1},
      {"MCMR", 1},
      {"MCMR --smkey 1", 2},
      {"SR", 1},
      {"IIR", 1},
  };
  ASSERT_NO_FATAL_FAILURE(Populate(fabric));
  std::vector<std::vector<std::string>> ours;
  for (const SaQuery& query : queries) {
    ours.push_back(RecordsFor(fabric, query));
    EXPECT_EQ(ours.back().size(), query.records) << query.arguments;
  }

  // OpenSM keeps the LIDs that it finds.
  ASSERT_TRUE(fabric.Console("sm stop on=host0"));
  const auto opensm = fabric.StartOpenSm();
  ASSERT_TRUE(fabric.WaitForOpenSmLog("SUBNET UP"));
  ASSERT_NO_FATAL_FAILURE(Populate(fabric));
  for (size_t i = 0; i < queries.size(); ++i) {
    EXPECT_EQ(ours[i], RecordsFor(fabric, queries[i])) << queries[i].arguments;
  }
}

}  // namespace
}  // namespace weft::test
