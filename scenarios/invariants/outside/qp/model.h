// A slow and plain model of one RC or UD QP, from its creation or reset to the next, written from
// docs/data-path.md. It is given each request and each burst just before the QP is, and works out
// what the QP then owes: bursts, completions, events and changes of state.
//
// Packets are numbered from 0 in the order of their requests, and a PSN is such a number, offset
// and wrapped.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "scenarios/invariants/outside/qp/qp_rules.h"

namespace weft::scenarios {

class QpModel {
 public:
  // `rules` and `actual`, the QP's true attributes, must outlive it.
  QpModel(QpRules& rules, NodeId node, Qpn number, ibv_qp_type type, const ibv_qp_attr& actual)
      : rules_(rules), node_(node), number_(number), type_(type), actual_(actual) {}

  // False once its peer has used what no statement can post, such as an atomic.
  bool is_following() const { return is_following_; }
  // False if this step has called it before.
  bool BeginStep();
  // A QP sends what it owes in the step that calls for it.
  void EndStep();

  void BeforePost(const mad::SendRequest& request);
  void BeforePost(const mad::ReceiveRequest& request);
  void BeforeAttach(const Gid& mgid, Lid mlid, bool attaches);
  void AfterCall(absl::StatusCode code);

  bool IsMemberFor(PortNumber port, const fabric::Burst& burst) const;
  void OnArrived(PortNumber port, const fabric::Burst& burst);
  void OnSubmitted(PortNumber port, const fabric::Burst& burst);
  void OnLeft(bool is_response, uint32_t packets);
  void OnLoss(const mad::DataPackets& packets);

  void OnTransition(const mad::StateChanged& change);
  void OnCompletion(const mad::Completion& completion);
  void OnRaised(const mad::Raised& raised);
  void OnWaiting(const mad::Waiting& said);

 private:
  using Burst = fabric::Burst;
  using Syndrome = Burst::Syndrome;
  using ViolationCounter = mad::Field<mad::PortInfo, uint16_t>;
  static constexpr uint32_t kPsnMask = 0xff'ffff;

  struct Work {
    bool is_read() const { return request.opcode == IBV_WR_RDMA_READ; }

    mad::SendRequest request;
    uint64_t first = 0;  // Its packets are those from `first` up to `end`.
    uint64_t end = 0;
  };
  struct Packets {
    const Work* work = nullptr;
    uint64_t first = 0;
    uint64_t count = 0;
  };
  // An ACK or NAK, or with a `length` the rest of a read's response.
  struct Answer {
    uint32_t psn = 0;
    Syndrome syndrome = Syndrome::kAck;
    std::optional<uint32_t> length;
  };

  struct Uncounted {
    PortNumber port;
    const ViolationCounter* counter;
    uint16_t before;
  };

  // model.cc

  // Passes the rule if it `holds`, and returns that. `problem` follows the QP's name.
  bool Check(Rule& rule, bool holds, const char* problem);
  void Break(Rule& rule, const std::string& problem);
  Time now() const { return rules_.world_.queue().now(); }
  const fabric::Port& PortAt(PortNumber port) const {
    return rules_.world_.fabric().port({node_, port});
  }
  bool is_datagram() const { return type_ == IBV_QPT_UD; }
  uint32_t mtu() const;
  uint32_t PacketsOf(uint32_t bytes) const { return bytes == 0 ? 1 : (bytes - 1) / mtu() + 1; }
  bool Admits(PortNumber port, const Burst& burst);
  // Returns `matches`. If it is false, the port must count that in `counter`.
  bool CheckKey(bool matches, PortNumber port, const ViolationCounter& counter);
  void CheckHeaders(PortNumber port, const Burst& burst, const std::optional<mad::Address>& to);
  bool Migrate();
  // Enters ERR or SQE, and flushes what that state flushes.
  void Fail(ibv_qp_state state = IBV_QPS_ERR);
  void Raise(absl::string_view event);
  void Complete(mad::Completion completion);

  // model_requester.cc

  void CatchUpWithTimers();
  // What it must send now, if anything.
  std::optional<Packets> NextPackets() const;
  bool AwaitsRead() const;
  void CheckRequest(PortNumber port, const Burst& burst);
  void OnRequestLeft(uint32_t packets);
  void RefuseLongDatagram();
  uint64_t PacketOf(Psn psn) const;
  void ReceiveAck(const Burst& ack);
  void ReceiveReadResponse(const Burst& response);
  // Takes the packets before `packet` as acknowledged, but none of an unanswered read or behind it.
  void AcknowledgeUpTo(uint64_t packet);
  void Progress(uint64_t packet);
  void StartAckTimer();
  void TimeOut();
  void Retry();
  void GoBack();
  void CompleteOldest(ibv_wc_status status);

  // model_responder.cc

  uint32_t expected_psn() const { return (attributes_.rq_psn + packets_taken_) & kPsnMask; }
  void ReceiveRequest(const Burst& request);
  void Take(const Burst& request, uint32_t known);
  void RepeatRead(const Burst& request);
  Syndrome TakeSend(const Burst& request, const std::optional<mad::Address>& from);
  void ReceiveDatagram(const Burst& datagram);
  void Acknowledge(Syndrome syndrome);
  void Refuse(Syndrome syndrome);
  void CheckAnswer(PortNumber port, const Burst& burst);
  void OnResponseLeft(uint32_t packets);

  QpRules& rules_;
  const NodeId node_;
  const Qpn number_;
  const ibv_qp_type type_;
  const ibv_qp_attr& actual_;
  bool is_following_ = true;
  std::set<std::pair<Gid, Lid>> groups_;

  // What the application has yet to be told, since `untold_since_`.
  std::deque<mad::Completion> sends_done_;
  std::deque<mad::Completion> receives_done_;
  std::deque<absl::string_view> events_;
  std::optional<int64_t> recorded_status_;  // Of the completion that is about to be given.
  Time untold_since_;

  std::deque<Work> works_;
  uint64_t posted_ = 0;        // Past the last packet of `works_`.
  uint64_t acknowledged_ = 0;  // The oldest packet that is not.
  uint64_t next_ = 0;          // The first that has not left since the last retry.
  uint64_t ever_sent_ = 0;     // Past the last that was ever sent.
  std::optional<Packets> leaving_;
  bool is_read_leaving_ = false;
  bool is_probing_ = false;
  int retries_used_ = 0;
  int rnr_retries_used_ = 0;
  std::optional<Time> ack_due_;
  std::optional<Time> rnr_due_;

  std::deque<mad::ReceiveRequest> receives_;
  uint32_t packets_taken_ = 0;
  uint32_t bytes_taken_ = 0;  // Of the message that is arriving.
  bool is_established_ = false;
  bool has_sent_nak_ = false;
  std::deque<Answer> answers_;
  bool is_responding_ = false;  // The first of `answers_` is leaving.

  // Of this step.
  bool is_in_step_ = false;
  ibv_qp_attr attributes_{};  // As they were when it began, but for what the model has changed.
  bool has_changed_ = false;
  absl::StatusCode call_outcome_ = absl::StatusCode::kOk;
  std::optional<Psn> unrecorded_loss_;
  std::optional<Uncounted> uncounted_;
};

}  // namespace weft::scenarios
