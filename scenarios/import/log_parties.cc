#include "scenarios/import/log_parties.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/subnet_records.h"

namespace weft::scenarios {
namespace {

class LogParties {
 public:
  explicit LogParties(std::vector<Party>& parties) : parties_(parties) {}

  // Nothing if neither address is that of a port.
  std::optional<size_t> Find(const Gid& gid, Lid lid = Lid()) {
    const bool has_gid = gid != Gid() && !IsMulticast(gid);
    if (!has_gid && !IsUnicast(lid)) return std::nullopt;
    const std::string address = has_gid ? FormatGid(gid) : absl::StrCat("LID ", lid.value());
    const auto [entry, is_new] = numbers_.try_emplace(address, kFirstLogClient + numbers_.size());
    if (is_new) {
      parties_.resize(entry->second + 1);
      parties_.back() = {address, lid, has_gid ? gid : Gid()};
    }
    return entry->second;
  }

  std::optional<size_t> SenderOf(const mad::Mad& request) {
    switch (request.attribute_id()) {
      case mad::McMemberRecord::kId:
        return Find(request.payload<mad::McMemberRecord>().Get(mad::kMcMemberRecord.port_gid));
      case mad::ServiceRecord::kId:
        return Find(request.payload<mad::ServiceRecord>().Get(mad::kServiceRecord.service_gid));
      case mad::PathRecord::kId: {
        const auto path = request.payload<mad::PathRecord>();
        return Find(path.Get(mad::kPathRecord.sgid), path.Get(mad::kPathRecord.slid));
      }
      default:
        return std::nullopt;
    }
  }

 private:
  std::vector<Party>& parties_;
  std::map<std::string, size_t> numbers_;
};

}  // namespace

void FindLogParties(Report& report) {
  LogParties parties(report.parties);
  std::map<Tid, const ReportedMad*> requests;
  for (ReportedMad& reported : report.mads) {
    if (reported.to == kLogAuthor) {
      reported.from = parties.SenderOf(reported.mad).value_or(kFirstLogClient);
      requests[reported.mad.tid()] = &reported;
      continue;
    }
    const auto found = requests.find(reported.mad.tid());
    if (found == requests.end()) continue;
    reported.to = found->second->from;
    // Our SA can find the same path only if its far end is in the fabric.
    if (const mad::Mad& request = found->second->mad;
        request.attribute_id() == mad::PathRecord::kId && reported.mad.status() == 0) {
      const auto path = request.payload<mad::PathRecord>();
      parties.Find(path.Get(mad::kPathRecord.dgid), path.Get(mad::kPathRecord.dlid));
    }
  }
}

}  // namespace weft::scenarios
