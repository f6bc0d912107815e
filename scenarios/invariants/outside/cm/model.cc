// Compares what the CM does with what the model says that it owes.
#include "scenarios/invariants/outside/cm/model.h"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "absl/strings/str_format.h"
#include "mad/describe.h"
#include "mad/match.h"
#include "mad/support/text.h"
#include "mad/wire/cm_messages.h"
#include "scenarios/invariants/outside/qp/attributes.h"

namespace weft::scenarios {
namespace {

std::string FirstWrongField(const mad::Mad& actual, const mad::Mad& wanted) {
  const mad::MadType type = mad::MadType::Of(wanted);
  for (const mad::FieldSpec& field : type.fields()) {
    const mad::FieldValue right = mad::FieldValue::Read(field, wanted);
    if (right.HoldsIn(actual)) continue;
    return absl::StrFormat("%s=%s, not %s", field.name, mad::FieldValue::Read(field, actual).text(),
                           right.text());
  }
  return "a reserved bit set";
}

}  // namespace

CmModel::CmModel(CmRules& rules, NodeId node, const cm::ConnectionManager& manager)
    : rules_(rules), node_(node), manager_(manager), options_(manager.options()) {
  rules_.models_[node.value()] = this;
}

bool CmModel::Follows() {
  if (!is_following_ || rules_.breach_.found()) return false;
  if (!std::exchange(is_touched_, true)) rules_.touched_.push_back(node_);
  return true;
}

bool CmModel::Check(Rule& rule, bool holds, const Id* id, const char* problem) {
  holds ? rule.Pass() : Break(rule, id, problem);
  return holds;
}

void CmModel::Break(Rule& rule, const Id* id, const std::string& problem) {
  const std::string subject =
      id != nullptr ? absl::StrFormat("ID %#010x", id->number.value()) : "the CM";
  rules_.breach_.Note(
      rule,
      absl::StrCat(subject, " of ", QuotedIfNeeded(rules_.world_.names()[node_]), " ", problem));
}

CmModel::Id* CmModel::Find(CommId number) {
  const auto found = ids_.find(number);
  return found != ids_.end() ? &found->second : nullptr;
}

const ibv_qp_attr* CmModel::QpOf(const Id& id) const {
  if (id.endpoint == nullptr || id.endpoint->qp() == nullptr) return nullptr;
  return rules_.world_.booted_host(node_)->QueryQp(id.endpoint->qp()->number());
}

void CmModel::OnEvent(const mad::Event& event) {
  if (!is_following_) return;
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject == mad::Subject::kNode && change->from == "PAUSED" && Follows()) {
      resumed_ = now();
    }
    const bool is_of_id =
        change->subject == mad::Subject::kCmId || change->subject == mad::Subject::kAltPath;
    if (!is_of_id || !Follows()) return;
    if (change->from.empty()) return OnBirth(*change);
    Id* id = Find(CommId(static_cast<uint32_t>(change->number)));
    if (id != nullptr && change->trigger == "timeout") GiveUp(*id);
    if (id != nullptr && change->trigger == "timewait") EndTimewait(*id);
  } else if (const auto* timer = std::get_if<mad::TimerFired>(&event.body)) {
    if (timer->name != "timewait" || !Follows()) return;
    CatchUp();
    timewait_has_fired_ = true;
  } else if (const auto* raised = std::get_if<mad::Raised>(&event.body)) {
    if (raised->subject == mad::Subject::kQp) OnQpEvent(*raised);
  } else if (const auto* stale = std::get_if<mad::StaleConnection>(&event.body)) {
    if (Follows()) OnDiagnostic(*stale);
  } else if (const auto* waiting = std::get_if<mad::Waiting>(&event.body)) {
    OnWaiting(*waiting);
  } else if (const auto* received = std::get_if<mad::MadReceived>(&event.body)) {
    OnArrival(event, *received);
  } else if (std::holds_alternative<mad::MadLost>(event.body)) {
    if (!arrived_.empty() && arrived_.back().first == event.cause) arrived_.pop_back();
  }
}

void CmModel::OnArrival(const mad::Event& event, const mad::MadReceived& received) {
  const mad::Mad& mad = received.mad;
  if (mad.mgmt_class() != mad::MgmtClass::kCm || is_removed_ || !Follows()) return;
  if (mad.method() == mad::Method::kSend && mad.Get(mad::kHeader.class_version) == 2) {
    arrived_.emplace_back(event.id, received);
  }
}

void CmModel::CheckDelivery(PortNumber port, const mad::Mad& mad, const mad::Address& from) {
  const mad::MadReceived* due = arrived_.empty() ? nullptr : &arrived_.front().second;
  if (Check(rules_.arrivals_,
            due != nullptr && due->port == port && due->mad == mad && due->from == from, nullptr,
            "is given another message than the next that arrived")) {
    arrived_.pop_front();
  }
}

// A failure's "not yet due" comes from these.
void CmModel::OnWaiting(const mad::Waiting& said) {
  if (said.subject != mad::Subject::kCmId && said.subject != mad::Subject::kAltPath) return;
  const Id* id = Follows() ? Find(CommId(static_cast<uint32_t>(said.number))) : nullptr;
  if (id == nullptr) return;
  bool is_true = id->timewait_end == now() + said.left;
  if (id->repeated) {
    const int left = id->repeated->retries_left;
    is_true = said.left == (left + 1) * id->repeated->wait &&
              said.next_attempt == (left > 0 ? id->repeated->wait : Duration()) &&
              std::cmp_equal(said.missed, id->retries - left) &&
              std::cmp_equal(said.limit, id->retries + 1);
  }
  Check(rules_.diagnoses_, is_true, id, "tells of another wait than the one that it has begun");
}

void CmModel::OnBirth(const mad::StateChanged& birth) {
  const CommId number(static_cast<uint32_t>(birth.number));
  if (!Check(rules_.states_, number != CommId(0) && Find(number) == nullptr, nullptr,
             "gives a new ID the comm ID 0, or one that is in use")) {
    return;
  }
  if (ids_.size() == kMostIds) is_following_ = false;
  Id& id = ids_[number];
  if (birth.trigger != "create" && Check(rules_.states_, unborn_.has_value(), nullptr,
                                         "makes an ID for a request that it must not take")) {
    id = std::move(unborn_->first);
    Raise(*Find(*id.backlog_of), {EventKind::kConnectRequest, number.value(), unborn_->second});
    unborn_.reset();
  }
  id.number = number;
}

void CmModel::OnQpEvent(const mad::Raised& raised) {
  if ((raised.kind != "COMM_EST" && raised.kind != "PATH_MIG") || !Follows()) return;
  CatchUp();
  for (auto& [number, id] : ids_) {
    const mad::QueuePair* qp = id.endpoint != nullptr ? id.endpoint->qp() : nullptr;
    if (qp == nullptr || qp->number().value() != raised.number || !id.notifies) continue;
    std::ignore = Notify(
        id, raised.kind == "COMM_EST" ? cm::QpEvent::kCommEstablished : cm::QpEvent::kPathMigrated);
  }
}

void CmModel::OnDiagnostic(const mad::StaleConnection& said) {
  const auto members = [](const mad::StaleConnection& stale) {
    return std::tie(stale.identifier, stale.message, stale.remote_ca_guid, stale.remote_comm_id,
                    stale.remote_qpn, stale.old_id, stale.old_state, stale.timewait_left);
  };
  Check(rules_.diagnoses_, diagnostic_ && members(*diagnostic_) == members(said), nullptr,
        "tells of a stale connection that there is not, or not in that way");
  diagnostic_.reset();
}

void CmModel::OnEndpoint(const cm::Endpoint& endpoint) {
  if (!Follows()) return;
  Id* id = Find(endpoint.local_comm_id());
  if (!Check(rules_.states_, id != nullptr, nullptr, "has an endpoint whose ID was never made")) {
    return;
  }
  id->endpoint = &endpoint;
  if (!id->IsIn({State::kReqRcvd, State::kMraReqSent, State::kSidrReqRcvd})) id->backlog_of.reset();
}

// What is deleted without being destroyed sends nothing, and begins no timewait.
void CmModel::OnDeletion(CommId number) {
  Id* id = Follows() ? Find(number) : nullptr;
  if (id == nullptr) return;
  id->endpoint = nullptr;
  id->request.reset();
  Enter(*id, State::kDestroyed);
  for (const Notice& notice : std::exchange(id->notices, {})) {
    if (notice.kind == EventKind::kConnectRequest) OnDeletion(CommId(*notice.code));
  }
}

void CmModel::BeforeEvent(CommId number, const cm::Event& event) {
  if (!Follows()) return;
  CatchUp();
  Id& id = *Find(number);
  CheckQpDue(id);
  Check(rules_.events_, !std::exchange(is_in_callback_, true) && !id.holds_events, &id,
        "is given an event inside a callback, or while it holds its events");
  if (id.notices.empty() || id.notices.front().kind != event.kind) {
    return Break(rules_.events_, &id,
                 absl::StrCat("is given ", cm::Name(event.kind), ", where ",
                              id.notices.empty() ? "nothing" : cm::Name(id.notices.front().kind),
                              " is due"));
  }
  const Notice& due = id.notices.front();
  if (due.code.value_or(event.code) != event.code) {
    Break(rules_.events_, &id,
          absl::StrCat("is given ", cm::Name(event.kind), " with the code ", event.code, ", not ",
                       *due.code));
  }
  const std::optional<Message> message = cm::MessageOf(due.message);
  const mad::ByteSpan data =
      message ? due.message.Get(PrivateDataField(*message)) : mad::ByteSpan();
  Check(rules_.events_, event.message == due.message && event.private_data() == data, &id,
        "is given another message or other private data than its peer sent");
  id.notices.pop_front();
}

void CmModel::OnSent(PortNumber port, const mad::Mad& mad, const mad::Address& to,
                     const absl::Status& status) {
  if (!Follows()) return;
  if (mad.mgmt_class() == mad::MgmtClass::kSubnAdm) return OnQuestion(port, mad, to, status.code());
  if (owed_.empty()) OweUnprompted(mad);
  if (owed_.empty() || owed_.front().mad.attribute_id() != mad.attribute_id()) {
    return Break(
        rules_.sends_, nullptr,
        absl::StrCat("sends ", mad::MadType::Of(mad).name(), ", where ",
                     owed_.empty() ? "nothing" : mad::MadType::Of(owed_.front().mad).name(),
                     " is due"));
  }
  rules_.sends_.Pass();
  Owed owed = std::move(owed_.front());
  owed_.pop_front();
  Compare(owed, port, mad, to);
  if (rules_.breach_.found()) return;
  if (status.ok()) {
    cm::Counters::PerMessage& counts =
        counters_[port].messages[mad.attribute_id() - UMAD_CM_ATTR_REQ];
    ++counts.sent;
    counts.retried += owed.is_repeat ? 1 : 0;
    if (owed.on_sent) owed.on_sent(mad);
  } else if (owed.on_refused) {
    owed.on_refused(status.code());
  } else if (owed.on_sent) {
    FailIf(true, status.code());
  }
}

// Only the CM knows when a timer has fired, or the callback for a DREQ has returned.
void CmModel::OweUnprompted(const mad::Mad& mad) {
  Id* id = Find(mad.Get(mad::kReq.local_comm_id));
  if (id == nullptr) return;
  if (id->state == State::kDreqRcvd) AnswerDreq(*id, {});
  if (id->repeated) Retry(*id);
}

void CmModel::Compare(Owed& owed, PortNumber port, const mad::Mad& mad, const mad::Address& to) {
  mad::Mad& wanted = owed.mad;
  // The high half of a TID belongs to the MAD layer.
  if (owed.has_any_tid || TidOf(wanted) == TidOf(mad)) wanted.Set(mad::kHeader.tid, mad.tid());
  const bool is_req = mad.attribute_id() == UMAD_CM_ATTR_REQ;
  const auto& psn = is_req ? mad::kReq.starting_psn : mad::kRep.starting_psn;
  if (owed.has_any_psn) wanted.Set(psn, mad.Get(psn));
  if (owed.has_qpn_of != nullptr) {
    const mad::QueuePair* qp = owed.has_qpn_of->endpoint->qp();
    const auto& qpn = is_req                                   ? mad::kReq.local_qpn
                      : mad.attribute_id() == UMAD_CM_ATTR_REP ? mad::kRep.local_qpn
                                                               : mad::kSidrRep.qpn;
    // A number that the application has chosen stands in the message already.
    if (qp != nullptr && wanted.Get(qpn) == Qpn(0)) wanted.Set(qpn, qp->number());
    Check(rules_.qps_, qp != nullptr && qp->number() == wanted.Get(qpn), owed.has_qpn_of,
          "has no QP, or not the one that it asked for");
  }
  if (mad != wanted) {
    Break(rules_.fields_, nullptr,
          absl::StrCat("sends ", mad::MadType::Of(mad).name(), " with ",
                       FirstWrongField(mad, wanted)));
  }
  Check(rules_.fields_, port == owed.way.port && to == owed.way.to, nullptr,
        "sends a message by another port, LID, SL, P_Key or GRH than its path has");
}

void CmModel::CheckQp(const Id& id, const ibv_qp_attr& wanted) {
  const ibv_qp_attr* actual = QpOf(id);
  if (!Check(rules_.qps_, actual != nullptr, &id, "has no QP")) return;
  const std::string difference = FirstDifference(*actual, wanted);
  if (!difference.empty()) Break(rules_.qps_, &id, "has a QP with " + difference);
}

// It comes before the application can touch the QP.
void CmModel::CheckQpDue(Id& id) {
  const Id::QpDue due = std::exchange(id.qp_due, Id::QpDue::kNothing);
  const ibv_qp_attr* qp = due != Id::QpDue::kNothing ? QpOf(id) : nullptr;
  if (qp == nullptr) return;
  if (due == Id::QpDue::kInit) {
    CheckQp(id, id.terms.AtInit());
  } else if (due == Id::QpDue::kArmed && id.terms.alternate && qp->qp_state == IBV_QPS_RTS) {
    CheckQp(id, id.terms.Armed(*qp));
  } else if (due == Id::QpDue::kStopped) {
    Check(rules_.qps_, qp->qp_state == IBV_QPS_ERR || qp->qp_state == IBV_QPS_RESET, &id,
          "has ended its connection, and its QP goes on");
  }
}

void CmModel::EndStep() {
  if (is_touched_ && Follows()) {
    CatchUp();
    if (!owed_.empty()) {
      Break(rules_.sends_, nullptr,
            "does not send " + mad::Describe(owed_.front().mad, mad::Detail::kBrief));
    }
    if (!arrived_.empty() && !rules_.world_.paused(node_)) {
      Break(rules_.arrivals_, nullptr, "is not given a message that has arrived");
    }
    if (unborn_) Break(rules_.states_, nullptr, "makes no ID for a request that it must take");
    if (diagnostic_) Break(rules_.diagnoses_, nullptr, "does not tell of a stale connection");
    for (auto& [number, id] : ids_) {
      if (id.endpoint != nullptr) CheckAtRest(id);
    }
    std::erase_if(ids_, [](const auto& entry) {
      const Id& id = entry.second;
      return id.state == State::kDestroyed && id.endpoint == nullptr && !id.timewait_end;
    });
    CheckCounts();
  }
  is_touched_ = false;
}

void CmModel::CheckAtRest(Id& id) {
  const cm::Id& actual = id.endpoint->id();
  if (actual.state() != id.state || actual.lap_state() != id.lap_state) {
    const bool is_lap = actual.state() == id.state;
    return Break(
        rules_.states_, &id,
        absl::StrCat("is in ", is_lap ? cm::Name(actual.lap_state()) : cm::Name(actual.state()),
                     ", not ", is_lap ? cm::Name(id.lap_state) : cm::Name(id.state)));
  }
  Check(rules_.states_, id.state != State::kDreqRcvd, &id, "does not answer a DREQ");
  if (actual.remote_comm_id() != id.remote)
    Break(rules_.states_, &id, "takes another ID for its peer");
  if (id.endpoint->awaits_path() && !id.request) {
    Break(rules_.queries_, &id, "waits for a path that it does not need");
  }
  if (!id.notices.empty() && !id.holds_events) {
    Break(rules_.events_, &id, absl::StrCat("is not given ", cm::Name(id.notices.front().kind)));
  }
  std::optional<Time> due = id.state == State::kTimewait ? id.timewait_end : std::nullopt;
  if (id.repeated) due = id.repeated->due;
  const std::optional<cm::PendingTimer> timer = actual.pending_timer();
  if (due != (timer ? std::optional(timer->due) : std::nullopt)) {
    Break(rules_.timers_, &id,
          absl::StrCat("waits for ", timer ? FormatDuration(timer->due - now()) : "nothing",
                       ", not for ", due ? FormatDuration(*due - now()) : "nothing"));
  }
  if (id.state == State::kDestroyed && id.endpoint->qp() != nullptr) {
    Break(rules_.qps_, &id, "is destroyed, and keeps its QP");
  }
  CheckQpDue(id);
}

void CmModel::CheckCounts() {
  const auto equal = [](const cm::Counters& a, const cm::Counters& b) {
    return std::memcmp(&a, &b, sizeof(a)) == 0;
  };
  cm::Counters sum;
  bool are_true = true;
  for (const auto& [port, counters] : counters_) {
    are_true &= equal(manager_.port_counters(port), counters);
    sum.dropped += counters.dropped;
    for (size_t kind = 0; kind < cm::kMessageCount; ++kind) {
      using Counts = cm::Counters::PerMessage;
      for (const auto count :
           {&Counts::sent, &Counts::retried, &Counts::received, &Counts::duplicates}) {
        sum.messages[kind].*count += counters.messages[kind].*count;
      }
    }
  }
  Check(rules_.counters_, are_true && equal(manager_.counters(), sum), nullptr,
        "has counters that differ from the messages that it has sent and received");
  size_t ids = 0;
  size_t timewaits = 0;
  for (const auto& [number, id] : ids_) {
    ids += id.state != State::kDestroyed ? 1 : 0;
    timewaits += id.timewait_end ? 1 : 0;
  }
  const cm::Census census = manager_.census();
  Check(rules_.counters_, census.ids == ids && census.timewait_records == timewaits, nullptr,
        "holds more or fewer IDs or timewait records than it should");
}

}  // namespace weft::scenarios
