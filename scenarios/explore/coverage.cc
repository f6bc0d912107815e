#include "scenarios/explore/coverage.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cm/protocol.h"
#include "mad/wire/cm_messages.h"
#include "scenarios/world/world.h"

namespace weft::scenarios {
namespace {

struct CoverageTable {
  absl::string_view name;
  std::vector<absl::string_view> rows;
  std::vector<absl::string_view> columns;
};

std::vector<CoverageTable> CoverageTables() {
  CoverageTable cm{.name = "cm"};
  for (size_t i = 0; i < static_cast<size_t>(cm::State::kDestroyed); ++i) {
    cm.rows.push_back(cm::Name(static_cast<cm::State>(i)));
  }
  for (size_t i = 0; i < cm::kMessageCount; ++i)
    cm.columns.push_back(cm::Name(static_cast<cm::Message>(i)));
  return {cm,
          {"sm",
           {"DISCOVERING", "STANDBY", "MASTER", "MASTER_SWEEPING"},
           {"trap", "poll", "handover", "acknowledge", "answer", "query", "port", "stop"}}};
}

std::string CellName(absl::string_view table, absl::string_view row, absl::string_view column) {
  return absl::StrCat(table, " ", row, " ", column);
}

// What `mad` is to an SM, or empty.
absl::string_view SmEventOf(const mad::Mad& mad) {
  constexpr uint32_t kHandoverModifier = 1;
  if (mad.mgmt_class() == mad::MgmtClass::kSubnAdm) return mad.is_response() ? "" : "query";
  if (!mad.is_smp()) return "";
  if (mad.method() == mad::Method::kGetResp) return "answer";
  if (mad.method() == mad::Method::kTrap) return "trap";
  if (mad.attribute_id() != mad::SmInfo::kId) return "";
  if (mad.method() == mad::Method::kGet) return "poll";
  return mad.attribute_modifier() == kHandoverModifier ? "handover" : "acknowledge";
}

}  // namespace

std::vector<std::string> NeverReached(const Coverage& coverage, absl::string_view table) {
  std::vector<std::string> cells;
  for (const CoverageTable& candidate : CoverageTables()) {
    for (const absl::string_view row : candidate.rows) {
      for (const absl::string_view column : candidate.columns) {
        if (candidate.name != table || coverage.contains(CellName(table, row, column))) continue;
        cells.push_back(absl::StrCat(row, " ", column));
      }
    }
  }
  return cells;
}

std::string FormatCoverage(const Coverage& coverage) {
  std::string text;
  for (const CoverageTable& table : CoverageTables()) {
    const auto add_cell = [&](absl::string_view column, absl::string_view content) {
      absl::StrAppendFormat(&text, " %*s", std::max<int>(column.size(), 7), content);
    };
    absl::StrAppendFormat(&text, "%-15s", absl::StrCat(table.name, ": runs"));
    for (const absl::string_view column : table.columns) add_cell(column, column);
    for (const absl::string_view row : table.rows) {
      absl::StrAppendFormat(&text, "\n%-15s", row);
      for (const absl::string_view column : table.columns) {
        const auto cell = coverage.find(CellName(table.name, row, column));
        add_cell(column, cell == coverage.end() ? "-" : absl::StrCat(cell->second));
      }
    }
    absl::StrAppendFormat(&text, "\n%d of %d never reached, shown as -\n\n",
                          NeverReached(coverage, table.name).size(),
                          table.rows.size() * table.columns.size());
  }
  return text;
}

void CoverageRecorder::OnEvent(const mad::Event& event) {
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body))
    OnChange(event.node, *change);
  const auto* received = std::get_if<mad::MadReceived>(&event.body);
  if (received == nullptr) return;
  const bool is_cm = received->mad.mgmt_class() == mad::MgmtClass::kCm;
  const absl::string_view sm_event = SmEventOf(received->mad);
  if ((!is_cm && sm_event.empty()) || world_->paused(event.node)) return;
  is_cm ? OnCmMessage(event.node, received->mad) : MeetSm(event.node, sm_event);
}

std::vector<std::string> CoverageRecorder::cells() const {
  std::vector<std::string> names;
  names.reserve(cells_.size());
  for (const auto& [table, row, column] : cells_) names.push_back(CellName(table, row, column));
  std::ranges::sort(names);
  return names;
}

void CoverageRecorder::OnCmMessage(NodeId node, const mad::Mad& mad) {
  const std::optional<cm::Message> message = cm::MessageOf(mad);
  if (!message) return;
  // All messages keep the two IDs where an RTU does, but a request has no second, and a SIDR_REP
  // has only ours.
  const CommId first = mad.Get(mad::kRtu.local_comm_id);
  const bool is_request = message == cm::Message::kReq || message == cm::Message::kSidrReq;
  CommId ours = message == cm::Message::kSidrRep ? first : mad.Get(mad::kRtu.remote_comm_id);
  if (is_request || ours == CommId()) {
    const auto known = by_peer_.find(IdKey(node, first));
    ours = known == by_peer_.end() ? CommId() : known->second;
  }
  last_sender_[node] = first;
  if (const auto state = states_.find(IdKey(node, ours)); state != states_.end()) {
    cells_.emplace("cm", state->second, cm::Name(*message));
  }
}

void CoverageRecorder::OnChange(NodeId node, const mad::StateChanged& change) {
  switch (change.subject) {
    case mad::Subject::kCmId: {
      const CommId id(change.number);
      states_[{node, id}] = change.to;
      if (change.to == "DESTROYED") states_.erase(IdKey(node, id));
      if (change.to == "IDLE") by_peer_.erase(IdKey(node, peers_[{node, id}]));
      const bool yields_to_peer = change.from == "REQ_SENT" && change.trigger == "REQ";
      if (yields_to_peer) cells_.emplace("cm", change.from, change.trigger);
      const bool is_new_request = change.from.empty() && change.to != "IDLE";
      if (is_new_request) cells_.emplace("cm", "LISTEN", change.trigger);
      if (is_new_request || yields_to_peer || change.to == "REP_RCVD") {
        by_peer_[{node, last_sender_[node]}] = id;
        peers_[{node, id}] = last_sender_[node];
      }
      break;
    }
    case mad::Subject::kSm:
      if (change.to == "STOPPED") MeetSm(node, "stop");
      last_met_ = {};
      sms_[node].state = change.to;
      break;
    case mad::Subject::kSweep:
      last_met_ = {};
      // A sweep that is stopped goes idle first.
      if (change.trigger != "stop") sms_[node].sweeping = change.to != "IDLE";
      break;
    case mad::Subject::kPort:
      MeetSm(node, "port");
      break;
    default:
      break;
  }
}

void CoverageRecorder::MeetSm(NodeId node, absl::string_view event) {
  // A sweep brings the same event thousands of times, and the names are constants.
  if (std::exchange(last_met_, {node, event.data()}) == std::pair(node, event.data())) return;
  const auto sm = sms_.find(node);
  if (sm == sms_.end() || sm->second.state == "STOPPED") return;
  // An SM that is killed records nothing.
  const auto runs_here = [&](const auto& entry) { return entry.first.node == node; };
  if (std::none_of(world_->fabric().sm_claims().begin(), world_->fabric().sm_claims().end(),
                   runs_here))
    return;
  const bool busy_master = sm->second.state == "MASTER" && sm->second.sweeping;
  cells_.emplace("sm", busy_master ? "MASTER_SWEEPING" : sm->second.state, event);
}

}  // namespace weft::scenarios
