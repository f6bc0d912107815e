// Generates the requests that the differential test sends to both SAs.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/types/span.h"
#include "mad/wire/mad.h"

namespace weft::test {

// One record of an answer, with no padding.
using SaRecord = std::vector<uint8_t>;

struct SaRequest {
  enum class Role : uint8_t {
    kPlain,
    kGetAfterTable,  // The request before it is the same query as a GetTable.
    kMayBeDropped,   // An SA may leave it unanswered.
  };

  mad::Mad mad;
  PortNumber port = 1;  // Of the adapter that sends all requests.
  Role role = Role::kPlain;
};

// Requests that belong together. Its last ones undo whatever the others may have made either SA
// hold, so each episode begins from the same state even if the SAs have disagreed.
using SaEpisode = std::vector<SaRequest>;

// The GUID of port N of the adapter that asks is this plus N. Its port 1 is a full member of
// every partition.
inline constexpr uint64_t kAskerGuid = 0x200;
inline constexpr PortNumber kAskerPorts = 4;

// What the generator takes its values from.
struct SaSubnet {
  uint64_t gid_prefix = kDefaultGidPrefix;
  bool hides_switches = false;  // Only port 1 of the asker shares a partition with them.
  std::map<mad::AttributeId, std::vector<SaRecord>> tables;  // One for each of SubnetRecordIds().
};

// The records that describe nodes, ports and their tables.
absl::Span<const mad::AttributeId> SubnetRecordIds();

// The fields of the records that answer a request for `id`; empty if it is no record.
absl::Span<const mad::FieldSpec> FieldsOfAnswer(mad::AttributeId id);

// About 60 requests a round.
std::vector<SaEpisode> GenerateSaEpisodes(const SaSubnet& subnet, uint64_t seed, int rounds);

}  // namespace weft::test
