#include "scenarios/import/importer.h"

#include <infiniband/umad_sa.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/wire/sa_records.h"
#include "scenarios/import/cm_translator.h"
#include "scenarios/import/incident_translator.h"
#include "scenarios/import/management_translator.h"
#include "scenarios/import/recorded_cm.h"
#include "scenarios/runner/plan.h"
#include "traces/pcap/pcap_reader.h"

namespace weft::scenarios {
namespace {

absl::StatusOr<Report> ReadReport(const std::string& path) {
  if (traces::IsCapture(path)) return ReadCaptureReport(path);
  WEFT_ASSIGN_OR_RETURN(const TextFile file, TextFile::Read(path));
  return HasCmTracepoints(file) ? ReadTracepointReport(file) : ReadLogReport(file);
}

// Of those that send anything. With a tie, the one that was spoken to first.
size_t BusiestParty(const Report& report) {
  const bool has_cm = std::ranges::any_of(report.mads, [](const ReportedMad& reported) {
    return cm::MessageOf(reported.mad).has_value();
  });
  std::vector<std::tuple<bool, uint64_t, bool>> ranks(report.parties.size());
  bool is_first = true;
  for (const ReportedMad& reported : report.mads) {
    if (cm::MessageOf(reported.mad).has_value() != has_cm) continue;
    // An SA that never answers is the one to play.
    std::get<0>(ranks[has_cm || reported.mad.is_response() ? reported.from : reported.to]) = true;
    ++std::get<1>(ranks[reported.from]);
    ++std::get<1>(ranks[reported.to]);
    std::get<2>(ranks[reported.to]) |= std::exchange(is_first, false);
  }
  return std::ranges::max_element(ranks) - ranks.begin();
}

absl::StatusOr<size_t> ChooseSide(const Report& report, const std::string& side) {
  if (side.empty()) return report.author.value_or(BusiestParty(report));
  if (report.mads.empty() || !report.incidents.empty()) {
    return absl::InvalidArgumentError(
        "this log tells only what its own SM saw, so it takes no --side");
  }
  auto first = std::ranges::find_if(report.mads, [](const ReportedMad& reported) {
    return cm::MessageOf(reported.mad) && IsRequest(reported);
  });
  if (first == report.mads.end()) first = report.mads.begin();
  if (absl::EqualsIgnoreCase(side, "active")) return first->from;
  if (absl::EqualsIgnoreCase(side, "passive")) return first->to;
  std::vector<std::string> addresses;
  for (const Party& party : report.parties) {
    if (absl::EqualsIgnoreCase(side, party.address) ||
        absl::EqualsIgnoreCase(side, FormatGid(party.gid)) ||
        (party.lid != Lid() && ParseNumber(side) == party.lid.value())) {
      return addresses.size();
    }
    addresses.push_back(party.address);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--side takes active, passive or an address, not '", Printable(side),
                   "'; the recording has ", absl::StrJoin(addresses, ", ")));
}

// The switch that has its LID, or else the first.
absl::StatusOr<NodeId> SwitchFor(const Party& party, const fabric::Topology& topology) {
  std::optional<NodeId> first;
  for (const fabric::PortRef port : topology.EndPorts()) {
    if (!topology.node(port.node).is_switch()) continue;
    if (party.lid != Lid() && topology.port(port).lid == party.lid) return port.node;
    first = first.value_or(port.node);
  }
  if (first) return *first;
  return absl::InvalidArgumentError("the recording has a switch, and the fabric has none");
}

// Each party gets the host that has its GUID or else its LID, or else one that is left.
absl::StatusOr<std::vector<std::string>> PlaceParties(const std::vector<Party>& parties,
                                                      const fabric::Topology& topology) {
  std::vector<fabric::PortRef> free = topology.EndPorts();
  std::erase_if(free, [&](fabric::PortRef port) { return !topology.port(port).peer; });
  const fabric::NodeNames names(topology);
  std::vector<std::string> nodes(parties.size());
  const auto place = [&](absl::FunctionRef<bool(const Party&, fabric::PortRef)> fits) {
    for (size_t index = 0; index < parties.size(); ++index) {
      if (!nodes[index].empty()) continue;
      const auto found = std::ranges::find_if(
          free, [&](fabric::PortRef port) { return fits(parties[index], port); });
      if (found == free.end()) continue;
      const NodeId node = found->node;
      nodes[index] = QuotedIfNeeded(names[node]);
      std::erase_if(free, [&](fabric::PortRef port) { return port.node == node; });
    }
  };
  for (size_t index = 0; index < parties.size(); ++index) {
    if (!parties[index].is_switch) continue;
    WEFT_ASSIGN_OR_RETURN(const NodeId node, SwitchFor(parties[index], topology));
    nodes[index] = QuotedIfNeeded(names[node]);
  }
  place([&](const Party& party, fabric::PortRef port) {
    return topology.node(port.node).guid == party.ca_guid ||
           topology.port(port).guid == party.gid.guid;
  });
  place([&](const Party& party, fabric::PortRef port) {
    return party.lid != Lid() && topology.port(port).lid == party.lid;
  });
  place([](const Party&, fabric::PortRef) { return true; });
  if (std::ranges::count(nodes, "") == 0) return nodes;
  return absl::InvalidArgumentError(
      absl::StrCat("the recording has ", parties.size(), " nodes, and the fabric has fewer hosts"));
}

std::string DefaultFabric(const Report& report) {
  const size_t parties = report.parties.size();
  const std::string rate = report.link_rate.empty() ? "" : ",rate=" + report.link_rate;
  constexpr size_t kMostOnOneSwitch = 254;
  if (parties <= kMostOnOneSwitch)
    return absl::StrCat("star:hosts=", std::max<size_t>(parties, 2), rate);
  size_t radix = 2;
  while (radix * radix * radix / 4 < parties) radix += 2;
  return absl::StrCat("fattree:radix=", radix, rate);
}

absl::Status NothingToReplay(const std::string& path, const Report& report) {
  const std::vector<std::string> remarks = report.Remarks();
  return absl::InvalidArgumentError(absl::StrCat(
      Printable(path), ": nothing to replay; ",
      remarks.empty() ? "it is no capture (ibdump and tcpdump write those), has no ib_cm "
                        "tracepoints (trace-cmd record -e ib_cma), and is no OpenSM log with MAD "
                        "dumps (opensm -D 0x2b), traps, timeouts or refused joins"
                      : absl::StrJoin(remarks, "; ")));
}

// Our SM has the IPoIB broadcast group by default. An SA that wants a joiner to create it has none.
std::string PartitionOption(Script& script) {
  constexpr Gid kBroadcast{0xff12'401b'ffff'0000, Guid(0xffff'ffff)};
  const ReportedMad* refusal = nullptr;
  for (const ReportedMad& reported : script.report().mads) {
    const mad::Mad& answer = reported.mad;
    if (reported.from != script.ours() || !answer.is_response() ||
        answer.mgmt_class() != mad::MgmtClass::kSubnAdm ||
        answer.attribute_id() != mad::McMemberRecord::kId) {
      continue;
    }
    if (answer.status() == 0) return "";  // What succeeded may have needed the group.
    if (refusal == nullptr && answer.status() == mad::SaStatus(UMAD_SA_STATUS_INSUF_COMPS) &&
        answer.payload<mad::McMemberRecord>().Get(mad::kMcMemberRecord.mgid) == kBroadcast) {
      refusal = &reported;
    }
  }
  if (refusal == nullptr) return "";
  script.report().Infer(*refusal, "the SM has no IPoIB broadcast group");
  return " partition_rules=\"Default=0x7fff : ALL=full ;\"";
}

// Returns the lines that set our side up, which depend on the rest.
std::string TranslateAll(Script& script) {
  CmTranslator cm(script);
  ManagementTranslator management(script);
  IncidentTranslator incidents(script);
  for (const ReportedMad& reported : script.report().mads) {
    incidents.TranslateUpTo(reported.time);
    cm.TakeTurn(reported);
    if ((reported.from == script.ours()) == (reported.to == script.ours())) {
      script.Skip("MAD(s) that did not pass between our side and another");
    } else if (!cm::MessageOf(reported.mad)) {
      management.Translate(reported);
    }
  }
  cm.Finish();
  management.Finish();
  incidents.Finish();
  const bool has_other_sm = std::ranges::any_of(script.report().parties, &Party::runs_sm);
  return absl::StrCat("sm start on=", script.node(script.ours()), has_other_sm ? " priority=1" : "",
                      cm.SmOptions(), PartitionOption(script), "\nexpect subnet up\n",
                      cm.SetupLines());
}

}  // namespace

absl::StatusOr<Import> ImportReport(const std::string& path, const ImportOptions& options) {
  WEFT_ASSIGN_OR_RETURN(Report report, ReadReport(path));
  if (report.mads.empty() && report.incidents.empty()) return NothingToReplay(path, report);
  WEFT_ASSIGN_OR_RETURN(const size_t ours, ChooseSide(report, options.side));
  WEFT_ASSIGN_OR_RETURN(
      const Plan fabric,
      Plan::OfFabric(options.fabric.empty() ? DefaultFabric(report) : options.fabric));
  if (!report.link_rate.empty()) {
    report.remarks.push_back(options.fabric.empty()
                                 ? absl::StrCat("inferred: the links are ", report.link_rate,
                                                ", as a port is refused for that rate")
                                 : absl::StrCat("not kept: a port is refused for its rate, ",
                                                report.link_rate, "; the fabric's rates apply"));
  }
  WEFT_ASSIGN_OR_RETURN(std::vector<std::string> nodes,
                        PlaceParties(report.parties, fabric.topology));
  Script script(report, std::move(nodes), ours);
  const std::string setup = TranslateAll(script);
  if (script.lines().empty()) return NothingToReplay(path, report);

  Import import{.remarks = report.Remarks()};
  const std::string name = std::filesystem::path(path).filename();
  std::string& text = import.scenario;
  text = absl::StrCat("title ",
                      Quoted(absl::StrCat("Weft in the place of ", report.parties[ours].address)),
                      "\nsource ", Quoted(name), "\n");
  for (const std::string& remark : import.remarks) absl::StrAppend(&text, "# ", remark, "\n");
  absl::StrAppend(&text, fabric.text, setup, "# ", script.node(ours), " is ",
                  report.parties[ours].address, "\n");
  for (size_t party = 0; party < report.parties.size(); ++party) {
    if (party == ours) continue;
    if (report.parties[party].is_switch) {
      absl::StrAppend(&text, "# ", script.node(party), " is ", report.parties[party].address, "\n");
      continue;
    }
    absl::StrAppend(&text, "script ", script.node(party), "  # ", report.parties[party].address,
                    "\n");
  }
  absl::StrAppend(&text, "\n", absl::StrJoin(script.lines(), "\n"), "\n");

  // A recording may hold what no stack would do, such as a call on an ID that it has destroyed.
  const absl::StatusOr<TextFile> file = TextFile::FromMemory("the scenario", text);
  const absl::Status valid = file.ok() ? Plan::Parse(*file).status() : file.status();
  if (!valid.ok()) {
    import.remarks.push_back(absl::StrCat("it needs an edit: ", valid.message()));
    absl::StrAppend(&text, "# ", Printable(import.remarks.back()), "\n");
  }
  return import;
}

}  // namespace weft::scenarios
