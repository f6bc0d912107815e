// A line describes both ends of one cable, and then its rate. The numbers are hexadecimal:
//   { CA Ports:01 SystemGUID:… NodeGUID:… PortGUID:… VenID:… DevID:… Rev:… {host0} LID:0002 PN:01 }
//   { SW Ports:24 … {leaf0} LID:0001 PN:0A } PHY=4x LOG=ACT SPD=10
#include "fabric/topology/link_list.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fabric/topology/line_scanner.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::fabric {
namespace {

struct ListedEnd {
  NodeSpec node;  // Its ports are left out.
  PortNumber port_count = 0;
  PortNumber port = 0;
  Guid port_guid;
  Lid lid;
};

absl::Status ExpectedInList(absl::string_view what) {
  return absl::InvalidArgumentError(
      absl::StrCat("expected ", what, "; is the line cut short or wrapped?"));
}

std::optional<mad::NodeType> TakeListedType(LineScanner& scanner) {
  if (!scanner.Take("{")) return std::nullopt;
  if (scanner.Take("SW")) return mad::NodeType::kSwitch;
  if (scanner.Take("CA")) return mad::NodeType::kCa;
  if (scanner.Take("RT")) return mad::NodeType::kRouter;
  return std::nullopt;
}

absl::StatusOr<uint64_t> TakeListedField(LineScanner& scanner, absl::string_view label) {
  const std::optional<uint64_t> value = scanner.Take(label) ? scanner.TakeHex() : std::nullopt;
  if (!value) return ExpectedInList(absl::StrCat("'", label, "' and a hexadecimal number"));
  return *value;
}

absl::StatusOr<ListedEnd> TakeListedEnd(LineScanner& scanner) {
  const std::optional<mad::NodeType> type = TakeListedType(scanner);
  if (!type) return ExpectedInList("'{ SW', '{ CA' or '{ Rt'");
  scanner.Take("-SM");
  constexpr std::array kLabels = {
      "Ports:", "SystemGUID:", "NodeGUID:", "PortGUID:", "VenID:", "DevID:", "Rev:"};
  std::array<uint64_t, kLabels.size()> values{};
  for (size_t i = 0; i < kLabels.size(); ++i) {
    WEFT_ASSIGN_OR_RETURN(values[i], TakeListedField(scanner, kLabels[i]));
  }
  const auto [ports, system_guid, node_guid, port_guid, vendor, device, revision] = values;
  if (node_guid == 0) return absl::InvalidArgumentError("a node's GUID is 0");
  // OpenSM prints the device ID of a line's second end 16 bits too far left.
  ListedEnd end{
      .node = {.type = *type,
               .guid = Guid(node_guid),
               .system_image_guid = Guid(system_guid),
               .vendor_id = static_cast<uint32_t>(vendor & 0xff'ffff),
               .device_id = static_cast<uint16_t>(device > UINT16_MAX ? device >> 16 : device)},
      .port_guid = Guid(port_guid)};
  WEFT_ASSIGN_OR_RETURN(end.port_count, CheckedPort(ports));

  // A description has no escapes, and may hold braces.
  const absl::string_view rest = scanner.rest();
  size_t close = rest.find('}');
  while (close != absl::string_view::npos && !LineScanner(rest.substr(close + 1)).Take("LID:")) {
    close = rest.find('}', close + 1);
  }
  if (!absl::StartsWith(rest, "{") || close == absl::string_view::npos) {
    return ExpectedInList("a description in braces, and 'LID:'");
  }
  end.node.description = std::string(rest.substr(1, close - 1));
  scanner = LineScanner(rest.substr(close + 1));
  WEFT_ASSIGN_OR_RETURN(const uint64_t lid, TakeListedField(scanner, "LID:"));
  WEFT_ASSIGN_OR_RETURN(end.lid, CheckedLid(lid));
  WEFT_ASSIGN_OR_RETURN(const uint64_t port, TakeListedField(scanner, "PN:"));
  WEFT_ASSIGN_OR_RETURN(end.port, CheckedPort(port));
  if (!scanner.Take("}")) return ExpectedInList("'}'");
  return end;
}

// Returns no rate if the tool did not know the width or the speed.
absl::StatusOr<std::optional<mad::LinkRate>> TakeListedRate(LineScanner& scanner) {
  // The form gives a lane's gigabits a second.
  constexpr auto kSpeeds =
      std::to_array<std::pair<absl::string_view, const char*>>({{"2.5", "SDR"},
                                                                {"5", "DDR"},
                                                                {"10", "QDR"},
                                                                {"FDR10", "FDR10"},
                                                                {"14", "FDR"},
                                                                {"25", "EDR"},
                                                                {"50", "HDR"},
                                                                {"100", "NDR"},
                                                                {"200", "XDR"}});
  if (!scanner.Take("PHY=")) return ExpectedInList("'PHY='");
  const absl::string_view width = scanner.TakeWord();
  if (!scanner.Take("LOG=")) return ExpectedInList("'LOG='");
  scanner.TakeWord();
  if (!scanner.Take("SPD=")) return ExpectedInList("'SPD='");
  const absl::string_view speed = scanner.TakeWord();
  if (absl::StartsWith(width, "?") || absl::StartsWith(speed, "?")) return std::nullopt;
  for (const auto& [gigabits, name] : kSpeeds) {
    if (!absl::EqualsIgnoreCase(speed, gigabits)) continue;
    if (const auto rate = mad::LinkRate::Parse(absl::StrCat(width, name))) return rate;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown link rate 'PHY=", Printable(width), " SPD=", Printable(speed), "'"));
}

class LinkListReader {
 public:
  absl::Status Read(const TextLine& line) {
    LineScanner scanner(line.text);
    WEFT_ASSIGN_OR_RETURN(const ListedEnd near, TakeListedEnd(scanner));
    WEFT_ASSIGN_OR_RETURN(const ListedEnd far, TakeListedEnd(scanner));
    WEFT_ASSIGN_OR_RETURN(const std::optional<mad::LinkRate> rate, TakeListedRate(scanner));
    const size_t near_node = AddNode(near, line.number);
    const size_t far_node = AddNode(far, line.number);
    if (draft_[near_node].cables.size() >= kMaxPorts) {
      return absl::InvalidArgumentError("this node has more cables than a node can have ports");
    }
    draft_[near_node].cables.push_back(
        {line.number, near.port, draft_[far_node].id, far.port, far.port_guid, rate});
    if (near_node != far_node || near.port != far.port) {
      reverses_.emplace_back(far_node, DraftCable{line.number, far.port, draft_[near_node].id,
                                                  near.port, near.port_guid, rate});
    }
    return absl::OkStatus();
  }

  // OpenSM lists each cable from both ends, so a missing line shows when the draft is assembled.
  // Where no cable is listed twice, each line stands for both ends.
  Draft Finish() && {
    const bool lists_both_ends = std::ranges::any_of(reverses_, [this](const auto& reverse) {
      return std::ranges::count(draft_[reverse.first].cables, reverse.second.port,
                                &DraftCable::port) != 0;
    });
    if (!lists_both_ends) {
      for (auto& [node, cable] : reverses_) draft_[node].cables.push_back(std::move(cable));
    }
    return std::move(draft_);
  }

 private:
  // Returns the node's place in the draft.
  size_t AddNode(const ListedEnd& end, int line) {
    const auto [entry, added] = by_guid_.try_emplace(end.node.guid, draft_.size());
    if (added) {
      draft_.push_back({line, IbnetdiscoverId(end.node.type, end.node.guid), end.node});
      draft_.back().spec.ports.resize(end.port_count + 1);
    }
    NodeSpec& spec = draft_[entry->second].spec;
    if (end.port <= spec.port_count()) {
      spec.ports[spec.is_switch() ? 0 : end.port] = {.guid = end.port_guid, .lid = end.lid};
    }
    return entry->second;
  }

  Draft draft_;
  absl::flat_hash_map<Guid, size_t> by_guid_;
  // Each line's cable as its second node would list it.
  std::vector<std::pair<size_t, DraftCable>> reverses_;
};

}  // namespace

absl::StatusOr<Draft> ParseLinkList(const TextFile& file) {
  LinkListReader reader;
  for (const TextLine& line : file) {
    if (LineScanner scanner(line.text); !TakeListedType(scanner)) continue;
    if (const absl::Status status = reader.Read(line); !status.ok()) {
      return file.Error(line.number, status.message());
    }
  }
  return std::move(reader).Finish();
}

}  // namespace weft::fabric
