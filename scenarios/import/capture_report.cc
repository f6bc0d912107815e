#include <set>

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
  explicit PartyList(Report& report) : report_(report), parties_(report.parties) {}

  // An alternate path shows that two LIDs belong to one adapter. Call this before the rest.
  void FindSecondPorts(const std::vector<traces::CapturedMad>& mads) {
    std::set<Lid> first_ports;
    for (const traces::CapturedMad& captured : mads) {
      if (cm::MessageOf(captured.packet.mad) != cm::Message::kReq) continue;
      first_ports.insert({captured.packet.source_lid, captured.packet.destination_lid});
    }
    const auto add = [&](Lid lid, const Gid& gid, Lid first) {
      if (IsUnicast(lid) && !first_ports.contains(lid) && first_ports.contains(first)) {
        second_ports_.try_emplace(lid, first, gid);
      }
    };
    for (const traces::CapturedMad& captured : mads) {
      const traces::MadPacket& packet = captured.packet;
      const auto add_path = [&](const auto& fields) {
        add(packet.mad.Get(fields.alternate_local_port_lid),
            packet.mad.Get(fields.alternate_local_port_gid), packet.source_lid);
        add(packet.mad.Get(fields.alternate_remote_port_lid),
            packet.mad.Get(fields.alternate_remote_port_gid), packet.destination_lid);
      };
      if (cm::MessageOf(packet.mad) == cm::Message::kReq) add_path(mad::kReq);
      if (cm::MessageOf(packet.mad) == cm::Message::kLap) add_path(mad::kLap);
    }
  }

  void NoteSecondPorts() {
    for (const auto& [lid, port] : second_ports_) {
      Party& party = parties_[Find(port.first, {})];
      party.other_lids.push_back(lid);
      party.other_gids.push_back(port.second);
      report_.remarks.push_back(absl::StrCat("not kept: LID ", lid.value(), " is another port of ",
                                             party.address, ", and one port plays both"));
    }
  }

  // By its LID, or on RoCE by its GID.
  size_t Find(Lid lid, const Gid& gid) {
    if (const auto second = second_ports_.find(lid); second != second_ports_.end())
      lid = second->second.first;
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
    } else if (mad.mgmt_class() != mad::MgmtClass::kSubnAdm) {
      return;
    } else if (mad.is_response()) {
      // Our SA can find the same path only if its far end is in the fabric.
      if (mad.method() != mad::Method::kGetResp || mad.attribute_id() != mad::PathRecord::kId ||
          mad.status() != 0)
        return;
      const auto path = mad.payload<mad::PathRecord>();
      const Lid lid = path.Get(mad::kPathRecord.dlid);
      if (!IsUnicast(lid) || second_ports_.contains(lid)) return;
      const size_t far_end = Find(lid, {});
      SetOnce(parties_[far_end].gid, path.Get(mad::kPathRecord.dgid));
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

  Report& report_;
  std::vector<Party>& parties_;
  std::map<Lid, std::pair<Lid, Gid>> second_ports_;  // The adapter's first LID, and the port's GID.
  std::map<std::string, size_t> numbers_;
};

}  // namespace

absl::StatusOr<Report> ReadCaptureReport(const std::string& path) {
  WEFT_ASSIGN_OR_RETURN(const traces::Capture capture, traces::ReadCapture(path));
  Report report;
  PartyList parties(report);
  parties.FindSecondPorts(capture.mads);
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
    const std::string place = absl::StrCat("frame ", captured.frame);
    const Duration time = report.mads.empty()
                              ? Duration()
                              : report.mads.back().time + report.Gap(captured.time - last, place);
    last = captured.time;
    const traces::GlobalRoute route = packet.global.value_or(traces::GlobalRoute());
    report.mads.push_back({place, time, parties.Find(packet.source_lid, route.source),
                           parties.Find(packet.destination_lid, route.destination), packet.mad});
    parties.Learn(report.mads.back());
  }
  parties.NoteSecondPorts();
  return report;
}

}  // namespace weft::scenarios
