#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "cm/protocol.h"
#include "mad/support/status_macros.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/sa_records.h"
#include "scenarios/import/report.h"
#include "traces/pcap/pcap_reader.h"

namespace weft::scenarios {
namespace {

class PartyList {
 public:
  explicit PartyList(std::vector<Party>& parties) : parties_(parties) {}

  // By its LID, or on RoCE by its GID.
  size_t Find(Lid lid, const Gid& gid) {
    const std::string address = lid != Lid()
                                    ? absl::StrCat("LID ", lid.value())
                                    : std::string(absl::StripPrefix(FormatGid(gid), "::ffff:"));
    const auto [entry, is_new] = numbers_.try_emplace(address, parties_.size());
    if (is_new) parties_.push_back({address, lid, gid});
    return entry->second;
  }

  // The first GID and GUID that its messages give for a party are taken to be its own.
  void Learn(const ReportedMad& reported) {
    Party& from = parties_[reported.from];
    const mad::Mad& mad = reported.mad;
    const std::optional<cm::Message> message = cm::MessageOf(mad);
    if (message == cm::Message::kReq) {
      SetOnce(from.ca_guid, mad.Get(mad::kReq.local_ca_guid));
      SetOnce(from.gid, mad.Get(mad::kReq.primary_local_port_gid));
      SetOnce(parties_[reported.to].gid, mad.Get(mad::kReq.primary_remote_port_gid));
    } else if (message == cm::Message::kRep) {
      SetOnce(from.ca_guid, mad.Get(mad::kRep.local_ca_guid));
    } else if (mad.mgmt_class() != mad::MgmtClass::kSubnAdm || mad.is_response()) {
      return;
    } else if (mad.attribute_id() == mad::McMemberRecord::kId) {
      SetOnce(from.gid, mad.payload<mad::McMemberRecord>().Get(mad::kMcMemberRecord.port_gid));
    } else if (mad.attribute_id() == mad::PathRecord::kId) {
      SetOnce(from.gid, mad.payload<mad::PathRecord>().Get(mad::kPathRecord.sgid));
    }
  }

 private:
  template <typename Value>
  static void SetOnce(Value& known, const Value& seen) {
    if (known == Value()) known = seen;
  }

  std::vector<Party>& parties_;
  std::map<std::string, size_t> numbers_;
};

}  // namespace

absl::StatusOr<Report> ReadCaptureReport(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const traces::Capture capture, traces::ReadCapture(path));
  Report report;
  PartyList parties(report.parties);
  if (capture.other_frames > 0)
    report.unused["frame(s) without a whole MAD"] = capture.other_frames;
  if (!capture.ending.ok()) {
    report.remarks.push_back(absl::StrCat("the capture ends early: ", capture.ending.message()));
  }
  Time last;
  for (const traces::CapturedMad& captured : capture.mads) {
    const traces::MadPacket& packet = captured.packet;
    if (packet.mad.mgmt_class() == mad::MgmtClass::kSubnDirected) {
      ++report.unused["directed SMP(s), whose ends a capture does not show"];
      continue;
    }
    // A clock that was set back or forward is no reason to wait for years.
    const Duration gap = std::clamp<Duration>(captured.time - last, {}, std::chrono::hours(1));
    last = captured.time;
    const traces::GlobalRoute route = packet.global.value_or(traces::GlobalRoute());
    report.mads.push_back({absl::StrCat("frame ", captured.frame),
                           report.mads.empty() ? Duration() : report.mads.back().time + gap,
                           parties.Find(packet.source_lid, route.source),
                           parties.Find(packet.destination_lid, route.destination), packet.mad});
    parties.Learn(report.mads.back());
  }
  return report;
}

}  // namespace weft::scenarios
