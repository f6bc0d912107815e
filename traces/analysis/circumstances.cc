#include "traces/analysis/circumstances.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mad/support/text.h"
#include "mad/wire/catalog.h"
#include "mad/wire/cm_messages.h"
#include "mad/wire/sa_records.h"
#include "mad/wire/smp_attributes.h"

namespace weft::traces {
namespace {

constexpr uint16_t kNoSuchService = 8;   // A REJ's reason.
constexpr uint8_t kUnsupportedSidr = 1;  // A SIDR_REP's status.

bool IsCmMessage(const mad::Mad& mad, mad::AttributeId message) {
  return mad.mgmt_class() == mad::MgmtClass::kCm && mad.attribute_id() == message;
}

// Whether only an SM or its SA would take it, or has made the kernel answer in its place.
bool IsAffairOfSm(const mad::Mad& mad) {
  return mad.mgmt_class() == mad::MgmtClass::kSubnAdm ||
         (mad.is_smp() &&
          (mad.attribute_id() == mad::SmInfo::kId || mad.method() == mad::Method::kTrap));
}

bool TurnsOnTables(absl::string_view reason) {
  return reason == "no route" || reason == "wrong LID" || absl::StrContains(reason, "P_Key");
}

void AppendAll(const std::vector<mad::EventId>& more, std::vector<mad::EventId>& events) {
  events.insert(events.end(), more.begin(), more.end());
}

}  // namespace

Circumstances::Circumstances(const std::vector<std::string>& node_names) {
  for (uint32_t id = 0; id < node_names.size(); ++id) nodes_by_name_.emplace(node_names[id], id);
}

Circumstances::Finding Circumstances::OnEvent(const mad::Event& event, const RecentMads& recent) {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) return {OnSending(event, *sent)};
  if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    return OnArrival(event, *received);
  }
  if (const auto* lost = std::get_if<mad::MadLost>(&event.body)) {
    return {.grounds = WhyLost(event, *lost, recent.Find(lost->sent)),
            .outranks_condition = TurnsOnTables(lost->reason)};
  }
  if (const auto* lost = std::get_if<mad::DataLost>(&event.body)) {
    return {.grounds = WhyLost(event, *lost), .outranks_condition = TurnsOnTables(lost->reason)};
  }
  if (const auto* stale = std::get_if<mad::StaleConnection>(&event.body)) {
    // An adapter gives out the same QPNs again once it has lost power.
    const auto peer = nodes_by_guid_.find(stale->remote_ca_guid);
    if (peer != nodes_by_guid_.end()) return {{node(peer->second).last_power_off}};
  } else if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    OnChange(event, *change);
  } else if (const auto* statement = std::get_if<mad::StatementRun>(&event.body)) {
    OnStatement(event, StatementWords(statement->text));
  }
  return {};
}

std::optional<NodeId> Circumstances::NodeCalled(absl::string_view text) const {
  for (const absl::string_view name : {text, text.substr(0, text.rfind(':'))}) {
    if (const auto found = nodes_by_name_.find(name); found != nodes_by_name_.end())
      return found->second;
    const auto found = nodes_by_guid_.find(Guid(ParseNumber(name).value_or(0)));
    if (found != nodes_by_guid_.end()) return found->second;
  }
  return std::nullopt;
}

const Circumstances::Node& Circumstances::node(NodeId id) const {
  static const Node& untouched = *new Node();
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? untouched : found->second;
}

std::vector<mad::EventId> Circumstances::WhatAils(NodeId id) const {
  const Node& ailing = node(id);
  std::vector<mad::EventId> events;
  if (ailing.obstacle != mad::EventId()) events.push_back(ailing.obstacle);
  // A switch has its LID on port 0, and works on when another port is down.
  for (const auto& [port, fall] : ailing.ports_down) {
    if (ailing.lids.contains(port)) events.push_back(fall);
  }
  return events;
}

const Circumstances::Listener* Circumstances::ListenerFor(NodeId id, ServiceId service) const {
  const std::vector<Listener>& listeners = node(id).listeners;
  for (const std::optional<uint64_t> wanted :
       {std::optional(service.value()), std::optional<uint64_t>()}) {
    const auto found =
        std::find_if(listeners.rbegin(), listeners.rend(),
                     [&](const Listener& listener) { return listener.service == wanted; });
    if (found != listeners.rend()) return &*found;
  }
  return nullptr;
}

// An SM that is killed records nothing, and a listener does not record its service.
void Circumstances::OnStatement(const mad::Event& event, const StatementWords& words) {
  service_of_statement_ =
      words.option("service_mask").empty() ? ParseNumber(words.option("service")) : std::nullopt;
  if (!absl::EqualsIgnoreCase(words.word(0), "sm") ||
      !absl::EqualsIgnoreCase(words.word(1), "kill"))
    return;
  if (const std::optional<NodeId> on = NodeCalled(words.option("on")); on && sms_.contains(*on)) {
    sms_[*on].end = event.id;
  }
}

void Circumstances::OnChange(const mad::Event& event, const mad::StateChanged& change) {
  switch (change.subject) {
    case mad::Subject::kNode:
      return OnNodeChange(event, change);
    case mad::Subject::kCmId:
      return OnListenerChange(event, change);
    case mad::Subject::kSm:
      sms_[event.node] = {change.to, event.id, change.to == "STOPPED" ? event.id : mad::EventId()};
      return;
    case mad::Subject::kPort:
      if (change.to == "DOWN") nodes_[event.node].ports_down[change.number] = event.id;
      if (change.to == "ACTIVE") nodes_[event.node].ports_down.erase(change.number);
      return;
    case mad::Subject::kQp: {
      Qp& qp = qps_[{event.node, change.number}];
      if (change.from.empty() || change.to == "RESET") qp = {.birth = event.id};
      if ((change.to == "ERR" || change.to == "DESTROYED") && qp.end == mad::EventId())
        qp.end = event.id;
      return;
    }
    case mad::Subject::kAltPath:
    case mad::Subject::kSweep:
      return;
  }
}

void Circumstances::OnNodeChange(const mad::Event& event, const mad::StateChanged& change) {
  Node& changed = nodes_[event.node];
  changed.obstacle = change.to == "ON" || change.to == "RUNNING" ? mad::EventId() : event.id;
  if (change.to != "ON" && change.to != "MUTED") changed.is_paused = change.to == "PAUSED";
  if (change.to != "OFF") return;
  changed.last_power_off = event.id;
  for (Listener& listener : changed.listeners) {
    if (listener.end == mad::EventId()) listener.end = event.id;
  }
  if (const auto sm = sms_.find(event.node); sm != sms_.end() && sm->second.end == mad::EventId()) {
    sm->second.end = event.id;
  }
}

void Circumstances::OnListenerChange(const mad::Event& event, const mad::StateChanged& change) {
  if (change.to == "LISTEN") {
    nodes_[event.node].listeners.push_back({change.number, service_of_statement_, event.id});
  } else if (change.from == "LISTEN") {
    for (Listener& listener : nodes_[event.node].listeners) {
      if (listener.comm_id == change.number && listener.end == mad::EventId())
        listener.end = event.id;
    }
  }
}

Circumstances::Finding Circumstances::OnArrival(const mad::Event& event,
                                                const mad::MadReceived& received) {
  const mad::Mad& mad = received.mad;
  if (mad.is_smp() && mad.method() == mad::Method::kSet) {
    if (mad.attribute_id() == mad::PortInfo::kId) return {.effect = NoteLid(event, received)};
    if (mad.attribute_id() == mad::PKeyTable::kId) return {.effect = NotePKeys(event, received)};
  }
  if (IsCmMessage(mad, UMAD_CM_ATTR_REQ) || IsCmMessage(mad, UMAD_CM_ATTR_SIDR_REQ)) {
    last_requested_service_ = mad.Get(mad::kReq.service_id);
  }
  if (mad.mgmt_class() == mad::MgmtClass::kSubnAdm && !mad.is_response() &&
      mad.attribute_id() == mad::PathRecord::kId) {
    last_path_query_ = mad;
  }
  // A paused node's SMA still answers.
  const Node& at = node(event.node);
  if (!at.is_paused || (mad.is_smp() && !IsAffairOfSm(mad) && !mad.is_response())) return {};
  return {{at.obstacle},
          absl::StrCat("is paused, and leaves the ", mad::MadType::Of(mad).name(), " unread"),
          /*is_held_up=*/true};
}

std::string Circumstances::NoteLid(const mad::Event& event, const mad::MadReceived& received) {
  // SMPs reach a switch at port 0, and the modifier names the port. An adapter's 0 is its own port.
  const auto named = static_cast<PortNumber>(received.mad.attribute_modifier());
  const Lid lid = received.mad.payload<mad::PortInfo>().Get(mad::kPortInfo.lid);
  if ((received.port == 0 && named != 0) || !IsUnicast(lid)) return "";
  const Lid old = std::exchange(nodes_[event.node].lids[named != 0 ? named : received.port], lid);
  lid_holders_[lid] = event.node;
  if (const auto moved = moved_lids_.find(lid);
      moved != moved_lids_.end() && moved->second.from == event.node) {
    moved_lids_.erase(moved);
  }
  if (old == lid || old == Lid()) return "";
  moved_lids_[old] = {event.node, event.id};
  return absl::StrCat("takes LID ", lid.value(), " in place of LID ", old.value());
}

std::string Circumstances::NotePKeys(const mad::Event& event, const mad::MadReceived& received) {
  const mad::PKeyTable table = received.mad.payload<mad::PKeyTable>();
  std::string keys;
  for (size_t index = 0; index < mad::PKeyTable::kKeys; ++index) {
    const uint64_t key = mad::ReadBits(table.bytes.data(), index * 16, 16);
    if (key != 0) absl::StrAppendFormat(&keys, " %#06x", key);
  }
  const uint32_t modifier = received.mad.attribute_modifier();
  const bool is_first_block = (modifier & UINT16_MAX) == 0;
  // A port starts with the default partition alone.
  const auto block =
      p_key_blocks_
          .try_emplace({event.node, received.port, modifier}, is_first_block ? " 0xffff" : "")
          .first;
  const std::string old = std::exchange(block->second, keys);
  if (old == keys) return "";
  last_p_key_change_ = nodes_[event.node].p_keys_changed = event.id;
  const auto or_none = [](const std::string& list) { return list.empty() ? " none" : list; };
  return absl::StrCat("takes the P_Keys", or_none(keys), " in place of", or_none(old));
}

std::vector<mad::EventId> Circumstances::OnSending(const mad::Event& event,
                                                   const mad::MadSent& sent) {
  const mad::Mad& mad = sent.mad;
  if (IsUnicast(sent.to.lid)) {
    if (destinations_.size() == RecentMads::kCapacity) destinations_.erase(destinations_.begin());
    destinations_.emplace_hint(destinations_.end(), event.id, sent.to.lid);
  }
  if (mad.is_smp() && mad.is_response() && mad.attribute_id() == mad::NodeInfo::kId &&
      mad.status() == 0) {
    const auto info = mad.payload<mad::NodeInfo>();
    nodes_by_guid_[info.Get(mad::kNodeInfo.node_guid)] = event.node;
    nodes_by_guid_[info.Get(mad::kNodeInfo.port_guid)] = event.node;
    return {};
  }
  if ((IsCmMessage(mad, UMAD_CM_ATTR_REJ) && mad.Get(mad::kRej.reason) == kNoSuchService) ||
      (IsCmMessage(mad, UMAD_CM_ATTR_SIDR_REP) &&
       mad.Get(mad::kSidrRep.status) == kUnsupportedSidr)) {
    const Listener* gone = ListenerFor(event.node, last_requested_service_);
    if (gone == nullptr) return {};
    return {gone->start, gone->end};
  }
  if (!mad.is_response() || mad.status() == 0 || !IsAffairOfSm(mad)) return {};
  const auto sm = sms_.find(event.node);
  if (sm != sms_.end() && sm->second.end != mad::EventId()) return {sm->second.end};
  return mad.attribute_id() == mad::PathRecord::kId ? WhyNoPath(last_path_query_)
                                                    : std::vector<mad::EventId>();
}

std::vector<mad::EventId> Circumstances::WhyNoPath(const mad::Mad& query) const {
  const auto path = query.payload<mad::PathRecord>();
  std::vector<mad::EventId> ailments;
  std::vector<mad::EventId> key_changes;
  for (const Gid& end : {path.Get(mad::kPathRecord.sgid), path.Get(mad::kPathRecord.dgid)}) {
    const auto found = nodes_by_guid_.find(end.guid);
    if (found == nodes_by_guid_.end()) continue;
    AppendAll(WhatAils(found->second), ailments);
    key_changes.push_back(node(found->second).p_keys_changed);
  }
  return ailments.empty() ? key_changes : ailments;
}

// A packet may also be refused because its sender's table has changed.
mad::EventId Circumstances::PKeyChangeBehind(NodeId id) const {
  return node(id).p_keys_changed != mad::EventId() ? node(id).p_keys_changed : last_p_key_change_;
}

std::vector<mad::EventId> Circumstances::WhyLost(const mad::Event& event, const mad::MadLost& lost,
                                                 const mad::Mad* mad) const {
  if (absl::StrContains(lost.reason, "P_Key")) return {PKeyChangeBehind(event.node)};
  if (lost.reason == "receive queue full") return {node(event.node).obstacle};
  if (lost.reason == "no receiver") {
    const auto sm = sms_.find(event.node);
    if (sm == sms_.end() || mad == nullptr || !IsAffairOfSm(*mad)) return {};
    return {sm->second.end};
  }
  const auto sent_to = destinations_.find(lost.sent);
  if (sent_to == destinations_.end() || (lost.reason != "no route" && lost.reason != "wrong LID"))
    return {};
  if (const auto moved = moved_lids_.find(sent_to->second);
      moved != moved_lids_.end() && lid_holders_.at(sent_to->second) == moved->second.from) {
    return {moved->second.set};
  }
  const auto holder = lid_holders_.find(sent_to->second);
  return holder == lid_holders_.end() ? std::vector<mad::EventId>() : WhatAils(holder->second);
}

std::vector<mad::EventId> Circumstances::WhyLost(const mad::Event& event,
                                                 const mad::DataLost& lost) const {
  if (absl::StrContains(lost.reason, "fault")) return {};
  if (absl::StrContains(lost.reason, "P_Key")) return {PKeyChangeBehind(event.node)};
  const mad::DataPackets& packets = lost.packets;
  // A move explains the loss only if the QP that the packets are meant for is older than it.
  const auto is_older = [&](const LidMove& move, Qpn number) {
    const auto qp = qps_.find({move.from, number.value()});
    return qp != qps_.end() && qp->second.birth < move.set;
  };
  const auto moved = moved_lids_.find(packets.destination_lid);
  if (moved != moved_lids_.end() && is_older(moved->second, packets.destination_qpn)) {
    return {moved->second.set};
  }
  std::vector<mad::EventId> grounds;
  if (absl::StrContains(lost.reason, "QP's path")) {  // Then the sender has a new LID.
    for (const auto& [lid, move] : moved_lids_) {
      if (is_older(move, packets.source_qpn)) grounds.push_back(move.set);
    }
  }
  const auto holder = lid_holders_.find(packets.destination_lid);
  if (holder == lid_holders_.end()) return grounds;
  AppendAll(WhatAils(holder->second), grounds);
  const auto qp = qps_.find({holder->second, packets.destination_qpn.value()});
  if (qp != qps_.end() && holder->second == event.node) grounds.push_back(qp->second.end);
  return grounds;
}

}  // namespace weft::traces
