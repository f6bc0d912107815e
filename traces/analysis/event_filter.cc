#include "traces/analysis/event_filter.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "mad/wire/cm_messages.h"

namespace weft::traces {
namespace {

// By the index of an event's body. A MAD is chosen by its type.
constexpr std::array<absl::string_view, std::variant_size_v<mad::EventBody>> kKindOfBody = {
    "",      "",      "fault", "fault",     "state", "event", "",
    "event", "timer", "log",   "statement", "fault", "fault", "timer"};

absl::StatusOr<NodeId> FindNodeIn(const std::vector<std::string>& names, absl::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return NodeId(static_cast<uint32_t>(found - names.begin()));
  return absl::InvalidArgumentError(
      absl::StrCat("the trace has no node '", Printable(name), "'", DidYouMean(name, names)));
}

absl::StatusOr<mad::Match> ParseMatch(const std::vector<std::string>& words,
                                      const std::vector<std::string>& node_names) {
  mad::Match match;
  WEFT_ASSIGN_OR_RETURN(match.type, mad::MadType::Parse(words.front()));
  for (size_t index = 1; index < words.size(); ++index) {
    const std::pair<absl::string_view, absl::string_view> option =
        absl::StrSplit(words[index], absl::MaxSplits('=', 1));
    if (option.first == "from" || option.first == "to") {
      WEFT_ASSIGN_OR_RETURN(const NodeId node, FindNodeIn(node_names, option.second));
      (option.first == "from" ? match.from : match.to) = node;
      continue;
    }
    WEFT_ASSIGN_OR_RETURN(const mad::FieldSpec field, match.type.FindField(option.first));
    WEFT_ASSIGN_OR_RETURN(match.fields.emplace_back(),
                          mad::FieldValue::Parse(field, option.second));
  }
  return match;
}

// On hardware, a MAD's arrival is all that is known of its sending.
std::optional<mad::MadSent> SendingIn(const mad::Event& event) {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) return *sent;
  const auto* received = std::get_if<mad::MadReceived>(&event.body);
  if (received == nullptr || received->sent != mad::EventId()) return std::nullopt;
  return mad::MadSent{.mad = received->mad, .destination = event.node};
}

// The sender's and, where the message has one, the receiver's. Empty unless it is a CM message.
std::vector<uint64_t> CommIdsIn(const mad::Event& event) {
  const std::optional<mad::MadSent> sent = SendingIn(event);
  if (!sent || sent->mad.mgmt_class() != mad::MgmtClass::kCm) return {};
  const mad::AttributeId type = sent->mad.attribute_id();
  std::vector<uint64_t> ids = {sent->mad.Get(mad::kRtu.local_comm_id).value()};
  if (type != UMAD_CM_ATTR_REQ && type != UMAD_CM_ATTR_SIDR_REQ && type != UMAD_CM_ATTR_SIDR_REP) {
    ids.push_back(sent->mad.Get(mad::kRtu.remote_comm_id).value());
  }
  std::erase(ids, 0);
  return ids;
}

mad::EventId SendingOf(const mad::Event& event) {
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) return received->sent;
  if (const auto* lost = std::get_if<mad::MadLost>(&event.body)) return lost->sent;
  const auto* fault = std::get_if<mad::MadFaulted>(&event.body);
  return fault != nullptr ? fault->sent : mad::EventId();
}

}  // namespace

absl::StatusOr<EventFilter> EventFilter::Parse(const FilterText& text,
                                               const std::vector<std::string>& node_names) {
  EventFilter filter;
  for (const std::string& name : text.nodes) {
    WEFT_ASSIGN_OR_RETURN(const NodeId node, FindNodeIn(node_names, name));
    filter.nodes_.insert(node);
  }
  filter.connection_ = text.connection;
  for (const std::string& type : text.types) {
    if (!type.empty() && std::ranges::find(kKindOfBody, type) != kKindOfBody.end()) {
      filter.kinds_.insert(type);
      continue;
    }
    WEFT_ASSIGN_OR_RETURN(filter.matches_.emplace_back(), ParseMatch({type}, node_names));
  }
  if (!text.match.empty()) {
    WEFT_ASSIGN_OR_RETURN(filter.matches_.emplace_back(), ParseMatch(text.match, node_names));
  }
  for (const auto& [given, time] :
       {std::pair(&text.from, &filter.from_), std::pair(&text.until, &filter.until_)}) {
    if (given->empty()) continue;
    WEFT_ASSIGN_OR_RETURN(const Duration since_start, ParseDuration(*given));
    *time = Time(since_start);
  }
  return filter;
}

void EventFilter::OnEvent(const mad::Event& event) {
  if (connection_.empty()) return;
  if (const auto* named = std::get_if<mad::Named>(&event.body);
      named != nullptr && named->subject == mad::Subject::kCmId && named->name == connection_) {
    comm_ids_.insert(named->number);
  }
  const std::vector<uint64_t> ids = CommIdsIn(event);
  const auto is_ours = [&](uint64_t id) {
    return comm_ids_.contains(id) || ParseNumber(connection_) == id;
  };
  if (std::ranges::any_of(ids, is_ours)) comm_ids_.insert(ids.begin(), ids.end());
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  if (sent == nullptr || ids.empty()) return;
  // A REQ leaves before its ID has a name, so each QP is noted and chosen later.
  const mad::AttributeId type = sent->mad.attribute_id();
  if (type != UMAD_CM_ATTR_REQ && type != UMAD_CM_ATTR_REP) return;
  const Qpn qpn = type == UMAD_CM_ATTR_REQ ? sent->mad.Get(mad::kReq.local_qpn)
                                           : sent->mad.Get(mad::kRep.local_qpn);
  comm_ids_of_qps_[{event.node, qpn.value()}].insert(ids.front());
}

absl::Status EventFilter::CheckConnection() const {
  if (connection_.empty() || !comm_ids_.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the trace has no connection '", Printable(connection_), "'"));
}

bool EventFilter::Passes(const mad::Event& event) {
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  const bool has_node =
      nodes_.empty() || nodes_.contains(event.node) ||
      (sent != nullptr && nodes_.contains(sent->destination.value_or(mad::kNoNode)));
  const bool is_of_chosen_mad = passed_mads_.contains(SendingOf(event));
  const bool is_of_ours = HasConnection(event) && has_node;
  if (sent != nullptr && is_of_ours && (matches_.empty() || HasType(event))) {
    passed_mads_.insert(event.id);
  }
  const bool has_type = HasType(event) || (is_of_chosen_mad && !matches_.empty());
  return (is_of_ours || is_of_chosen_mad) && has_type && event.time >= from_ &&
         event.time <= until_;
}

bool EventFilter::Passes(const mad::DataPacket& packet) const {
  return packet.time >= from_ && packet.time <= until_ &&
         (nodes_.empty() || nodes_.contains(packet.sender)) && connection_.empty() &&
         matches_.empty() && kinds_.empty();
}

bool EventFilter::HasConnection(const mad::Event& event) const {
  if (connection_.empty()) return true;
  const auto is_our_id = [&](uint64_t id) { return comm_ids_.contains(id); };
  const auto is_ours = [&](mad::Subject subject, uint64_t number) {
    if (subject == mad::Subject::kQp) {
      const auto users = comm_ids_of_qps_.find({event.node, number});
      return users != comm_ids_of_qps_.end() && std::ranges::any_of(users->second, is_our_id);
    }
    return (subject == mad::Subject::kCmId || subject == mad::Subject::kAltPath) &&
           comm_ids_.contains(number);
  };
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    return is_ours(change->subject, change->number);
  }
  if (const auto* raised = std::get_if<mad::Raised>(&event.body)) {
    return is_ours(raised->subject,
                   raised->kind == "CONNECT_REQUEST" ? raised->code : raised->number);
  }
  if (const auto* stale = std::get_if<mad::StaleConnection>(&event.body)) {
    return comm_ids_.contains(stale->old_id.value()) ||
           comm_ids_.contains(stale->remote_comm_id.value());
  }
  return std::ranges::any_of(CommIdsIn(event), is_our_id);
}

bool EventFilter::HasType(const mad::Event& event) const {
  if (matches_.empty() && kinds_.empty()) return true;
  const std::optional<mad::MadSent> sent = SendingIn(event);
  const NodeId sender =
      std::holds_alternative<mad::MadSent>(event.body) ? event.node : mad::kNoNode;
  if (!sent) return kinds_.contains(std::string(kKindOfBody[event.body.index()]));
  return std::ranges::any_of(matches_,
                             [&](const mad::Match& match) { return match.Matches(sender, *sent); });
}

}  // namespace weft::traces
