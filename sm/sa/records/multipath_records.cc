#include "sm/sa/records/multipath_records.h"

#include <algorithm>
#include <vector>

#include "mad/wire/sa_records.h"
#include "mad/wire/subnet_records.h"
#include "sm/sa/component_filter.h"
#include "sm/sa/records/path_records.h"
#include "sm/sa/subnet_queries.h"

namespace weft::sm::sa {
namespace {

using mad::kMultiPathRecord;
using mad::kPathRecord;
using mad::MultiPathRecord;

// The GetTable that asks the same of one pair of ports, once their GIDs are filled in.
mad::Mad PathQueryFor(const Request& request, const MultiPathRecord& wanted) {
  mad::PathRecord path;
  uint64_t components = ComponentsOf(kPathRecord.sgid, kPathRecord.dgid);
  for (const mad::FieldSpec& from : mad::FieldsOfSubnetRecord(MultiPathRecord::kId)) {
    for (const mad::FieldSpec& to : mad::SpecsOf(kPathRecord)) {
      if (absl::string_view(from.name) != to.name || !request.Has(from)) continue;
      mad::WriteBits(path.bytes.data(), to.bit_offset, to.bit_width,
                     mad::ReadBits(wanted.bytes.data(), from.bit_offset, from.bit_width));
      components |= to.component;
    }
  }
  if (request.Has(
          ComponentsOf(kMultiPathRecord.service_id_high, kMultiPathRecord.service_id_low))) {
    const uint64_t high = wanted.Get(kMultiPathRecord.service_id_high);
    path.Set(kPathRecord.service_id,
             ServiceId(high << 56 | wanted.Get(kMultiPathRecord.service_id_low)));
    components |= kPathRecord.service_id.component;
  }
  return mad::MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kGetTable, mad::PathRecord::kId)
      .Set(mad::kSa.component_mask, components)
      .set_payload(path);
}

}  // namespace

Answer FindMultiplePaths(const Request& request, const MulticastGroups& groups) {
  if (!request.Has(ComponentsOf(kMultiPathRecord.sgid_count, kMultiPathRecord.dgid_count))) {
    return Answer::Incomplete("the numbers of sources and destinations are needed");
  }
  const auto wanted = request.mad.payload<MultiPathRecord>();
  const size_t sources = wanted.Get(kMultiPathRecord.sgid_count);
  const size_t destinations = wanted.Get(kMultiPathRecord.dgid_count);
  if (sources == 0 || destinations == 0 || sources + destinations > MultiPathRecord::kMaxGids) {
    return Answer::Invalid("each side needs a GID, and all must fit in one MAD");
  }
  std::vector<Gid> gids;
  for (size_t i = 0; i < sources + destinations; ++i) {
    gids.push_back(mad::ReadGid(&wanted.Get(kMultiPathRecord.gids)[i * sizeof(Gid)]));
    if (!FindGid(request.subnet, gids.back()) ||
        !request.partitions.CanSee(request.requester, gids.back().guid)) {
      return Answer::InvalidGid("no port has that GID");
    }
  }

  mad::Mad query = PathQueryFor(request, wanted);
  auto path = query.payload<mad::PathRecord>();
  const size_t most_paths = path.Get(kPathRecord.numb_path);  // Unused unless it is a component.
  const size_t pairs = sources * destinations;
  Answer answer;
  for (size_t pair = 0; pair < pairs && answer.status() == UMAD_STATUS_SUCCESS; ++pair) {
    const size_t paths_left = most_paths - std::min(most_paths, answer.count());
    const size_t pairs_left = pairs - pair;
    query.set_payload(path.Set(kPathRecord.sgid, gids[pair / destinations])
                          .Set(kPathRecord.dgid, gids[sources + pair % destinations])
                          .Set(kPathRecord.numb_path, (paths_left + pairs_left - 1) / pairs_left));
    answer.Append(
        FindPathRecords({query, request.from, request.requester, request.is_trusted, request.subnet,
                         request.partitions, request.options, request.qos, request.now},
                        groups));
  }
  return answer;
}

}  // namespace weft::sm::sa
