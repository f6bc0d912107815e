// The model's calls, states and checks on what arrives, and what it owes its application.
#include "scenarios/invariants/outside/qp/model.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "hca_model/qp/qp_names.h"
#include "mad/support/text.h"
#include "scenarios/invariants/outside/qp/attributes.h"

namespace weft::scenarios {
namespace {

constexpr size_t kScenarioQueueDepth = 1024;

std::string CompletionText(const mad::Completion& completion) {
  return absl::StrFormat("%s of request %d with %s and %d bytes",
                         hca_model::CompletionKind(completion.opcode), completion.id,
                         hca_model::CompletionStatusNames()[completion.status], completion.length);
}

}  // namespace

bool QpModel::Check(Rule& rule, bool holds, const char* problem) {
  holds ? rule.Pass() : Break(rule, problem);
  return holds;
}

void QpModel::Break(Rule& rule, const std::string& problem) {
  rules_.breach_.Note(rule, absl::StrFormat("QP %#x of %s %s", number_.value(),
                                            QuotedIfNeeded(rules_.world_.names()[node_]), problem));
}

uint32_t QpModel::mtu() const {
  return 128U << (is_datagram() ? PortAt(attributes_.port_num).info.Get(mad::kPortInfo.neighbor_mtu)
                                : static_cast<uint8_t>(attributes_.path_mtu));
}

bool QpModel::BeginStep() {
  if (std::exchange(is_in_step_, true)) return false;
  attributes_ = actual_;
  CatchUpWithTimers();
  const auto resumed = rules_.resumed_.find(node_);
  const bool may_be_late =
      rules_.world_.paused(node_) || (resumed != rules_.resumed_.end() && resumed->second == now());
  if (untold_since_ == now() || may_be_late) return true;
  if (!events_.empty()) Break(rules_.states_, absl::StrCat("does not raise ", events_.front()));
  for (const std::deque<mad::Completion>* done : {&sends_done_, &receives_done_}) {
    if (!done->empty()) Break(rules_.completions_, "gives no " + CompletionText(done->front()));
  }
  return true;
}

void QpModel::EndStep() {
  if (!std::exchange(is_in_step_, false) || !is_following_) return;
  if (NextPackets()) Break(rules_.sends_, "does not send what is due");
  if (!answers_.empty() && !is_responding_) Break(rules_.answers_, "does not answer a request");
  if (unrecorded_loss_) Break(rules_.answers_, "must drop a packet, and tells of no loss");
  if (const std::optional<Uncounted> violation = std::exchange(uncounted_, std::nullopt)) {
    const uint16_t count = PortAt(violation->port).info.Get(*violation->counter);
    Check(rules_.answers_, count > violation->before || count == UINT16_MAX,
          "drops a packet for its key, and its port does not count that");
  }
  if (!std::exchange(has_changed_, false)) return;
  const std::string difference = FirstDifference(actual_, attributes_);
  difference.empty() ? rules_.states_.Pass() : Break(rules_.states_, "has " + difference);
}

void QpModel::BeforePost(const mad::SendRequest& request) {
  const bool fits = is_datagram() ? request.to && request.opcode == IBV_WR_SEND : !request.to;
  if (attributes_.qp_state < IBV_QPS_RTS) {
    call_outcome_ = absl::StatusCode::kFailedPrecondition;
  } else if (!fits) {
    call_outcome_ = absl::StatusCode::kInvalidArgument;
  } else if (works_.size() + sends_done_.size() == kScenarioQueueDepth) {
    call_outcome_ = absl::StatusCode::kResourceExhausted;
  } else {
    const bool is_flushed = attributes_.qp_state > IBV_QPS_SQD;
    const uint64_t first = posted_;
    posted_ += is_datagram() || is_flushed ? 1 : PacketsOf(request.length);
    works_.push_back({request, first, posted_});
    is_flushed ? CompleteOldest(IBV_WC_WR_FLUSH_ERR) : RefuseLongDatagram();
  }
}

void QpModel::BeforePost(const mad::ReceiveRequest& request) {
  if (attributes_.qp_state == IBV_QPS_RESET) {
    call_outcome_ = absl::StatusCode::kFailedPrecondition;
  } else if (receives_.size() + receives_done_.size() == kScenarioQueueDepth) {
    call_outcome_ = absl::StatusCode::kResourceExhausted;
  } else {
    receives_.push_back(request);
    if (attributes_.qp_state == IBV_QPS_ERR) Fail();
  }
}

void QpModel::BeforeAttach(const Gid& mgid, Lid mlid, bool attaches) {
  if (attaches && is_datagram() && IsMulticast(mgid) && IsMulticast(mlid)) {
    groups_.emplace(mgid, mlid);
  } else if (attaches || groups_.erase({mgid, mlid}) == 0) {
    call_outcome_ = absl::StatusCode::kInvalidArgument;
  }
}

void QpModel::AfterCall(absl::StatusCode code) {
  const absl::StatusCode wanted = std::exchange(call_outcome_, absl::StatusCode::kOk);
  if (code == wanted) return rules_.calls_.Pass();
  if (code == absl::StatusCode::kUnavailable) {  // SimGrid is missing.
    is_following_ = false;
    return rules_.calls_.Excuse();
  }
  Break(rules_.calls_, absl::StrCat("answers a call with ", absl::StatusCodeToString(code),
                                    ", not ", absl::StatusCodeToString(wanted)));
}

bool QpModel::IsMemberFor(PortNumber port, const Burst& burst) const {
  return port == attributes_.port_num && burst.grh && burst.destination_qp == mad::kMulticastQpn &&
         groups_.contains({burst.grh->gid, burst.destination_lid});
}

void QpModel::OnArrived(PortNumber port, const Burst& burst) {
  if (burst.remote || burst.immediate || burst.key_to_invalidate || burst.is_atomic() ||
      burst.kind == Burst::Kind::kAtomicResponse ||
      (burst.kind == Burst::Kind::kReadResponse && burst.message)) {
    is_following_ = false;
  } else if (!Admits(port, burst)) {
    unrecorded_loss_ = burst.psn;
  } else if (burst.kind == Burst::Kind::kAck) {
    ReceiveAck(burst);
  } else if (burst.kind == Burst::Kind::kReadResponse) {
    ReceiveReadResponse(burst);
  } else {
    is_datagram() ? ReceiveDatagram(burst) : ReceiveRequest(burst);
  }
}

bool QpModel::Admits(PortNumber port, const Burst& burst) {
  const ibv_qp_attr& own = attributes_;
  if (own.qp_state < IBV_QPS_RTR || own.qp_state == IBV_QPS_ERR) return false;
  const auto has_key = [&](uint16_t index) {
    return CheckKey(PKeysMatch(burst.p_key, PortAt(port).p_keys()[index]), port,
                    mad::kPortInfo.p_key_violations);
  };
  if (is_datagram()) {
    return burst.kind == Burst::Kind::kDatagram && port == own.port_num &&
           has_key(own.pkey_index) &&
           CheckKey(burst.q_key == QKey(own.qkey), port, mad::kPortInfo.q_key_violations);
  }
  if (!burst.reliable) return false;
  const auto came_by = [&](PortNumber number, const ibv_ah_attr& path) {
    return number == port && Lid(path.dlid) == burst.source_lid &&
           PortAt(port).LidWith(path.src_path_bits) == burst.destination_lid;
  };
  if (came_by(own.port_num, own.ah_attr)) return has_key(own.pkey_index);
  if (!burst.migrated || own.path_mig_state != IBV_MIG_ARMED) return false;
  if (came_by(own.alt_port_num, own.alt_ah_attr)) return has_key(own.alt_pkey_index) && Migrate();
  Raise("PATH_MIG_ERR");
  return false;
}

bool QpModel::CheckKey(bool matches, PortNumber port, const ViolationCounter& counter) {
  if (!matches) uncounted_ = {port, &counter, PortAt(port).info.Get(counter)};
  return matches;
}

void QpModel::OnSubmitted(PortNumber port, const Burst& burst) {
  burst.is_response() ? CheckAnswer(port, burst) : CheckRequest(port, burst);
}

void QpModel::CheckHeaders(PortNumber port, const Burst& burst,
                           const std::optional<mad::Address>& to) {
  const ibv_ah_attr& path = attributes_.ah_attr;
  mad::Address peer{.lid = Lid(path.dlid),
                    .qpn = Qpn(attributes_.dest_qp_num),
                    .sl = path.sl,
                    .path_bits = path.src_path_bits};
  if (path.is_global != 0) {
    peer.grh = {mad::ReadGid(path.grh.dgid.raw), path.grh.sgid_index, path.grh.hop_limit,
                path.grh.traffic_class, path.grh.flow_label};
  }
  peer = to.value_or(peer);
  const fabric::Port& own = PortAt(attributes_.port_num);
  Check(rules_.sends_,
        port == attributes_.port_num && burst.source_lid == own.LidWith(peer.path_bits) &&
            burst.destination_lid == peer.lid && burst.destination_qp == peer.qpn &&
            burst.sl == peer.sl && burst.grh == peer.grh &&
            (!peer.grh || burst.source_gid == own.gid(peer.grh->gid_index)) &&
            burst.p_key == own.p_keys()[attributes_.pkey_index] && burst.mtu == mtu() &&
            burst.reliable != is_datagram() &&
            burst.migrated == (attributes_.path_mig_state == IBV_MIG_MIGRATED),
        "sends a packet whose headers are not those of its path");
}

void QpModel::OnLeft(bool is_response, uint32_t packets) {
  is_response ? OnResponseLeft(packets) : OnRequestLeft(packets);
}

void QpModel::OnLoss(const mad::DataPackets& packets) {
  if (unrecorded_loss_ != packets.psn) return;
  unrecorded_loss_.reset();
  rules_.answers_.Pass();
}

bool QpModel::Migrate() {
  if (attributes_.path_mig_state != IBV_MIG_ARMED) return false;
  attributes_.path_mig_state = IBV_MIG_MIGRATED;
  attributes_.port_num = std::exchange(attributes_.alt_port_num, 0);
  attributes_.ah_attr = std::exchange(attributes_.alt_ah_attr, {});
  attributes_.timeout = attributes_.alt_timeout;
  attributes_.pkey_index = attributes_.alt_pkey_index;
  has_changed_ = true;
  retries_used_ = 0;
  Raise("PATH_MIG");
  return true;
}

void QpModel::Fail(ibv_qp_state state) {
  has_changed_ |= std::exchange(attributes_.qp_state, state) != state;
  while (!works_.empty()) CompleteOldest(IBV_WC_WR_FLUSH_ERR);
  leaving_.reset();
  ack_due_.reset();
  rnr_due_.reset();
  if (state == IBV_QPS_SQE) return;
  answers_.clear();
  is_responding_ = false;
  for (const mad::ReceiveRequest& receive : std::exchange(receives_, {})) {
    Complete({receive.id, IBV_WC_WR_FLUSH_ERR, IBV_WC_RECV});
  }
}

void QpModel::OnTransition(const mad::StateChanged& change) {
  if (change.trigger == "modify" || change.trigger == "destroy") {
    if (change.to == "ERR") Fail();
    // The application may change more, so the next question begins the step anew.
    has_changed_ = is_in_step_ = false;
    return;
  }
  if (std::exchange(rules_.ack_timer_has_fired_, false)) TimeOut();
  if (change.to == hca_model::QpStateName(attributes_.qp_state)) return rules_.states_.Pass();
  Break(rules_.states_, absl::StrCat("goes to ", change.to, " with no cause"));
}

void QpModel::Raise(absl::string_view event) {
  events_.push_back(event);
  untold_since_ = now();
}

void QpModel::Complete(mad::Completion completion) {
  (completion.opcode == IBV_WC_RECV ? receives_done_ : sends_done_)
      .push_back(std::move(completion));
  untold_since_ = now();
}

void QpModel::OnRaised(const mad::Raised& raised) {
  const absl::string_view kind = raised.kind;
  if (std::ranges::count(hca_model::QpEventNames(), kind) == 0) {
    recorded_status_ = raised.code;
    return;
  }
  if (events_.empty() || events_.front() != kind) {
    return Break(rules_.states_, absl::StrCat("raises ", kind, " with no cause"));
  }
  events_.pop_front();
  rules_.states_.Pass();
}

void QpModel::OnCompletion(const mad::Completion& completion) {
  std::deque<mad::Completion>& done =
      completion.opcode == IBV_WC_RECV ? receives_done_ : sends_done_;
  if (done.empty() || done.front().id != completion.id ||
      done.front().opcode != completion.opcode || done.front().status != completion.status ||
      done.front().length != completion.length) {
    return Break(rules_.completions_,
                 absl::StrCat("gives ", CompletionText(completion), ", where ",
                              done.empty() ? "none" : CompletionText(done.front()), " is due"));
  }
  Check(rules_.completions_,
        done.front().payload == completion.payload && done.front().from == completion.from,
        "completes a receive with other bytes or another sender than came");
  Check(rules_.completions_, std::exchange(recorded_status_, std::nullopt) == completion.status,
        "gives a completion that the trace does not show");
  done.pop_front();
}

}  // namespace weft::scenarios
