// Sends the same generated requests to our SA and to stock OpenSM's, on one fabric and under the
// same files, and compares each status and each record.
//
// WEFT_SA_SEED and WEFT_SA_ROUNDS run another or a larger campaign.
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "mad/describe.h"
#include "mad/support/text.h"
#include "mad/wire/sa_records.h"
#include "tests/interop/sa_differences.h"
#include "tests/support/served_fabric.h"

namespace weft::test {
namespace {

// A tree, so that every path is the only one, with links of many rates.
constexpr absl::string_view kSaFabric = R"(
Switch 5 "left"
[1] "sm"[1] # 4xEDR
[2] "asker"[1] # 4xEDR
[3] "asker"[2] # 4xSDR
[5] "middle"[1] # 4xEDR

Switch 4 "middle"
[1] "left"[5] # 4xEDR
[2] "asker"[3] # 4xFDR
[3] "slow"[1] # 1xDDR
[4] "right"[1] # 12xSDR

Switch 3 "right"
[1] "middle"[4] # 12xSDR
[2] "asker"[4] # 4xQDR
[3] "fast"[1] # 1xEDR

caguid=0x100
Hca 1 "sm"
[1](101) "left"[1] # 4xEDR

caguid=0x200
Hca 4 "asker"
[1](201) "left"[2] # 4xEDR
[2](202) "left"[3] # 4xSDR
[3](203) "middle"[2] # 4xFDR
[4](204) "right"[2] # 4xQDR

caguid=0x300
Hca 1 "slow"
[1](301) "middle"[3] # 1xDDR

caguid=0x400
Hca 1 "fast"
[1](401) "right"[3] # 1xEDR
)";

constexpr absl::string_view kSaTenants = R"(
Default=0x7fff, ipoib : ALL=limited, ALL_SWITCHES=full, SELF=full, 0x201=full;
Disks=0x10, ipoib, sl=2, mtu=3 : 0x201=full, 0x202=full, 0x203=limited, 0x301=limited;
Jobs=0x20, sl=1 : 0x201=full, 0x203=full, 0x204=full, 0x401=limited;
)";

constexpr absl::string_view kSaStrictTenants = R"(
Default=0x7fff, ipoib : ALL=limited, SELF=full, 0x201=full;
Disks=0x10, ipoib, sl=2, rate=2 : 0x201=full, 0x202=full, 0x203=full, 0x204=full, 0x301=limited;
)";

constexpr absl::string_view kSaPolicy = R"(
port-groups
  port-group
    name: Targets
    port-guid: 0x300-0x302
    port-name: fast/P1
  end-port-group
  port-group
    name: Workers
    partition: Jobs
  end-port-group
  port-group
    name: Management
    node-type: SWITCH, SELF
  end-port-group
end-port-groups
qos-levels
  qos-level
    name: Narrow
    sl: 3
    mtu-limit: 2
    rate-limit: 6
    packet-life: 8
  end-qos-level
  qos-level
    name: Tenant
    sl: 4
    pkey: 0x20
  end-qos-level
  qos-level
    name: Dropped
    sl: 6
  end-qos-level
end-qos-levels
qos-match-rules
  qos-match-rule
    source: Workers
    qos-class: 7-8
    qos-level-name: Tenant
  end-qos-match-rule
  qos-match-rule
    source: Management
    destination: Targets
    qos-level-name: Narrow
  end-qos-match-rule
  qos-match-rule
    destination: Targets
    service-id: 5
    qos-level-name: Dropped
  end-qos-match-rule
end-qos-match-rules
qos-ulps
  default : 0
  sdp, port-num 1-9 : 1
  iser : 2
  any, service-id 0x6234 : 5
  ipoib, pkey 0x10 : 7
  any, source-target-port-guid 0x203-0x204 : 5
end-qos-ulps
)";

struct SaSetting {
  absl::string_view partitions;
  absl::string_view options;  // Lines of opensm.conf.
  absl::string_view policy;
  uint64_t gid_prefix = kDefaultGidPrefix;
};

uint64_t NumberFromEnvironment(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return ParseNumber(text != nullptr ? text : "").value_or(otherwise);
}

SaAnswer ParseSaAnswer(const mad::Mad& request, absl::string_view bytes) {
  if (bytes.empty()) return {};
  mad::Mad head;
  std::memcpy(head.bytes.data(), bytes.data(), std::min(bytes.size(), head.bytes.size()));
  SaAnswer answer{head.status()};
  if (head.status() != UMAD_STATUS_SUCCESS) return answer;
  bytes.remove_prefix(head.payload_offset());
  const absl::Span<const mad::FieldSpec> fields = FieldsOfAnswer(request.attribute_id());
  const size_t size = (fields.back().bit_offset + fields.back().bit_width + 7) / 8;
  const bool is_table =
      request.method() == mad::Method::kGetTable || request.method() == mad::Method::kGetMulti;
  const size_t stride = is_table ? size_t{head.Get(mad::kSa.attribute_offset)} * 8 : bytes.size();
  for (size_t at = 0; stride != 0 && at + size <= bytes.size(); at += stride) {
    answer.records.emplace_back(bytes.begin() + at, bytes.begin() + at + size);
  }
  std::ranges::sort(answer.records);
  return answer;
}

// The status, and the first few records that `other` lacks.
std::string DescribeSaAnswer(mad::AttributeId id, const SaAnswer& answer, const SaAnswer& other) {
  if (!answer.status) return "silence";
  std::string text = absl::StrFormat("%#06x, %d records", *answer.status, answer.records.size());
  int shown = 0;
  for (const SaRecord& record : answer.records) {
    if (std::ranges::binary_search(other.records, record) || ++shown > 2) continue;
    text += "\n   ";
    for (const mad::FieldSpec& field : FieldsOfAnswer(id)) {
      const auto* start = reinterpret_cast<const char*>(&record[field.bit_offset / 8]);
      const std::string value =
          field.holds_number()
              ? absl::StrCat(
                    absl::Hex(mad::ReadBits(record.data(), field.bit_offset, field.bit_width)))
              : absl::BytesToHexString({start, std::min<size_t>(field.bit_width / 8, 24)});
      if (value != "0") absl::StrAppend(&text, " ", field.name, "=", value);
    }
  }
  return text;
}

// Whether the answer to a Get is what the same SA's table implies.
bool GetFollowsTable(const mad::Mad& request, const SaAnswer& get, const SaAnswer& table) {
  if (table.status != UMAD_STATUS_SUCCESS) return get.status == table.status;
  const bool asks_for_no_path =
      request.attribute_id() == mad::PathRecord::kId &&
      (request.Get(mad::kSa.component_mask) & mad::kPathRecord.numb_path.component) != 0 &&
      request.payload<mad::PathRecord>().Get(mad::kPathRecord.numb_path) == 0;
  if (asks_for_no_path) return table.records.empty();  // A Get disregards the number.
  if (table.records.empty()) return get.status == mad::SaStatus(UMAD_SA_STATUS_NO_RECORDS);
  if (table.records.size() > 1 && request.attribute_id() != mad::PathRecord::kId) {
    return get.status == mad::SaStatus(UMAD_SA_STATUS_TOO_MANY_RECORDS);
  }
  return get.records.size() == 1 && std::ranges::binary_search(table.records, get.records[0]);
}

class SaDifferential : public testing::TestWithParam<SaSetting> {
 protected:
  void SetUp() override {
    for (const char* line : {"device on=asker:4 mtu=1024", "device on=fast mtu=2048 vls=2",
                             "device on=left:3 mtu=2048"}) {
      ASSERT_TRUE(fabric_.Console(line));
    }
    options_ = absl::StrFormat(
        "subnet_prefix %#x\npartition_config_file %s\n%s\n", GetParam().gid_prefix,
        dir_.Write("partitions.conf", std::string(GetParam().partitions)), GetParam().options);
    if (GetParam().policy.empty()) return;
    absl::StrAppend(&options_, "qos_policy_file ",
                    dir_.Write("qos-policy.conf", std::string(GetParam().policy)), "\n");
  }

  std::vector<SaAnswer> Replay(const std::vector<SaEpisode>& episodes) {
    std::string requests;
    for (const SaEpisode& episode : episodes) {
      for (const SaRequest& request : episode) {
        requests += static_cast<char>(request.port);
        requests += request.role == SaRequest::Role::kMayBeDropped ? '\1' : '\0';
        requests.append(request.mad.bytes.begin(), request.mad.bytes.end());
      }
    }
    const Finished finished = fabric_.Run(
        {BuildPath("sa_replay"), dir_.Write("in", requests), dir_.Path("out")}, "asker");
    const std::string bytes = ReadFile(dir_.Path("out"));
    absl::string_view rest = bytes;
    std::vector<SaAnswer> answers;
    for (const SaEpisode& episode : episodes) {
      for (const SaRequest& request : episode) {
        if (rest.empty() && !HasFailure()) ADD_FAILURE() << finished.err << Describe(request);
        uint32_t length = 0;
        rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&length), sizeof(length)));
        answers.push_back(ParseSaAnswer(request.mad, rest.substr(0, length)));
        rest.remove_prefix(length);
      }
    }
    return answers;
  }

  SaSubnet ReadSubnet() {
    SaEpisode queries;
    for (const mad::AttributeId id : SubnetRecordIds()) {
      queries.push_back({mad::MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kGetTable, id)
                             .Set(mad::kSa.sm_key, 1)});
    }
    const std::vector<SaAnswer> tables = Replay({queries});
    SaSubnet subnet{GetParam().gid_prefix, GetParam().partitions == kSaStrictTenants};
    for (size_t i = 0; i < tables.size(); ++i)
      subnet.tables[SubnetRecordIds()[i]] = tables[i].records;
    return subnet;
  }

  // False if the rest of the episode cannot be compared.
  bool Compare(SaExchange exchange, const std::string& context) {
    ++counts_[exchange.ours == exchange.theirs ? "equal" : "unequal"];
    if (!exchange.ours.records.empty()) ++counts_["with records"];
    const bool changes_state = exchange.request.mad.method() == mad::Method::kSet ||
                               exchange.request.mad.method() == mad::Method::kDelete;
    for (const SaDifference& difference : AllowedSaDifferences()) {
      if (exchange.ours == exchange.theirs && !changes_state) break;
      const SaExchange before = exchange;
      difference.erase(exchange);
      std::ranges::sort(exchange.ours.records);
      std::ranges::sort(exchange.theirs.records);
      if (before.ours != exchange.ours || before.theirs != exchange.theirs ||
          before.splits_state != exchange.splits_state) {
        ++counts_[absl::StrCat("  ", difference.row)];
      }
    }
    if (exchange.ours == exchange.theirs) return !(changes_state && exchange.splits_state);
    const mad::AttributeId id = exchange.request.mad.attribute_id();
    ADD_FAILURE() << context << Describe(exchange.request)
                  << "\n  ours: " << DescribeSaAnswer(id, exchange.ours, exchange.theirs)
                  << "\n  OpenSM: " << DescribeSaAnswer(id, exchange.theirs, exchange.ours);
    return !changes_state;
  }

  void CompareEpisode(const SaEpisode& episode, const SaAnswer* ours, const SaAnswer* theirs) {
    std::string context;
    for (size_t i = 0; i < episode.size(); ++i) {
      const mad::Mad& request = episode[i].mad;
      // The tables have been compared, and which of several paths a Get returns is open.
      if (episode[i].role == SaRequest::Role::kGetAfterTable && ours[i] != theirs[i] &&
          GetFollowsTable(request, ours[i], ours[i - 1]) &&
          GetFollowsTable(request, theirs[i], theirs[i - 1])) {
        ++counts_["Gets that follow their own SA's table"];
      } else if (!Compare({episode[i], ours[i], theirs[i], &subnet_}, context)) {
        counts_["not compared, as the SAs hold different things"] += episode.size() - i - 1;
        return;
      }
      if (request.method() != mad::Method::kGet && request.method() != mad::Method::kGetTable &&
          ours[i].status == UMAD_STATUS_SUCCESS) {
        absl::StrAppend(&context, "after ", Describe(episode[i]), "\n");
      }
    }
  }

  static std::string Describe(const SaRequest& request) {
    return absl::StrCat("port ", request.port, ": ",
                        mad::Describe(request.mad, mad::Detail::kFull));
  }

  const TempDir dir_;
  const ServedFabric fabric_{{"--fabric", dir_.Write("fabric.net", std::string(kSaFabric))}};
  std::string options_;
  SaSubnet subnet_;
  std::map<std::string, size_t> counts_;
};

TEST_P(SaDifferential, BothSasGiveTheSameAnswers) {
  ASSERT_TRUE(fabric_.Console("sm start on=sm config=" + dir_.Write("weft.conf", options_)));
  ASSERT_TRUE(fabric_.Console("expect subnet up"));
  subnet_ = ReadSubnet();
  ASSERT_FALSE(HasFailure());
  const std::vector<SaEpisode> episodes = GenerateSaEpisodes(
      subnet_, NumberFromEnvironment("WEFT_SA_SEED", 1) + GetParam().options.size(),
      static_cast<int>(NumberFromEnvironment("WEFT_SA_ROUNDS", 20)));
  const std::vector<SaAnswer> ours = Replay(episodes);

  // OpenSM keeps the LIDs that it finds. With one thread it answers in the order of asking.
  ASSERT_TRUE(fabric_.Console("sm stop on=sm"));
  const std::string log = dir_.Write("opensm.log", "");
  absl::StrAppend(&options_, "single_thread TRUE\nsweep_interval 0\nforce_log_flush TRUE\n",
                  "log_file ", log, "\ndump_files_dir ", dir_.path(), "\n");
  const auto opensm = fabric_.Start({"opensm", "-F", dir_.Write("opensm.conf", options_)}, "sm");
  ASSERT_TRUE(Eventually([&] { return absl::StrContains(ReadFile(log), "SUBNET UP"); }))
      << opensm->output() << ReadFile(log);
  const std::vector<SaAnswer> theirs = Replay(episodes);
  ASSERT_FALSE(HasFailure()) << opensm->output() << ReadFile(log);

  size_t first = 0;
  for (const SaEpisode& episode : episodes) {
    CompareEpisode(episode, &ours[first], &theirs[first]);
    first += episode.size();
  }
  std::cout << first << " requests\n";
  for (const auto& [what, count] : counts_) std::cout << what << ": " << count << "\n";
  EXPECT_GT(counts_["equal"], first / 2);
  EXPECT_GT(counts_["with records"], first / 5);
}

INSTANTIATE_TEST_SUITE_P(
    Settings, SaDifferential,
    testing::Values(
        SaSetting{"Default=0x7fff, ipoib : ALL=full;\n"},
        SaSetting{kSaTenants, "qos TRUE\nlmc 1\nconsolidate_ipv6_snm_req TRUE", "",
                  0xfec0'0000'0000'0007},
        SaSetting{kSaTenants, "qos TRUE\nqos_sl2vl 0,1,2,3,4,5,15,7,0,0,0,0,0,0,0,0", kSaPolicy},
        SaSetting{kSaStrictTenants, "mcgroup_join_validation FALSE\nsubnet_timeout 19"}));

TEST(SaDifferences, AreTheRowsOfTheDocs) {
  const std::string page = ReadFile(SourcePath("docs/sa.md"));
  const size_t table = page.find("|---", page.find("## Differences from OpenSM"));
  ASSERT_NE(table, std::string::npos);
  std::vector<std::string> rows;
  for (const absl::string_view line : absl::StrSplit(
           absl::string_view(page).substr(table, page.find("\n\n", table) - table), '\n')) {
    if (absl::StartsWith(line, "| ")) rows.emplace_back(line.substr(2, line.find(" |") - 2));
  }
  std::vector<std::string> allowed;
  for (const SaDifference& difference : AllowedSaDifferences())
    allowed.emplace_back(difference.row);
  EXPECT_THAT(rows, testing::UnorderedElementsAreArray(allowed));
}

}  // namespace
}  // namespace weft::test
