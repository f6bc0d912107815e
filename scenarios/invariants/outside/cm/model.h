// A slow and plain model of one node's CM, written from docs/cm.md and docs/timewait.md. It is
// given each call and each MAD just before the CM is, and works out what the CM then owes:
// messages, events, states and QP attributes. It takes only comm IDs, TIDs, QPNs and PSNs from the
// CM.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/invariants/outside/cm/cm_rules.h"
#include "scenarios/invariants/outside/cm/terms.h"
#include "scenarios/world/cm_tap.h"

namespace weft::scenarios {

class CmModel final : public CmWatcher {
 public:
  // It searches through all IDs at each step, so it leaves a node that holds more than this.
  static constexpr size_t kMostIds = 64;

  // `rules` and `manager` must outlive it.
  CmModel(CmRules& rules, NodeId node, const cm::ConnectionManager& manager);
  CmModel(const CmModel&) = delete;
  CmModel& operator=(const CmModel&) = delete;
  ~CmModel() override { rules_.models_[node_.value()] = nullptr; }

  // Of its node.
  void OnEvent(const mad::Event& event);
  // A CM does all that it owes in the step that calls for it.
  void EndStep();

  void OnEndpoint(const cm::Endpoint& endpoint) override;
  void OnDeletion(CommId number) override;
  void BeforeCall(CommId number, const CmCall& call) override;
  void AfterCall(const absl::Status& status) override;
  void BeforeEvent(CommId number, const cm::Event& event) override;
  void AfterEvent() override { is_in_callback_ = false; }
  void OnMad(PortNumber port, const mad::Mad& mad, const mad::Address& from) override;
  void OnSent(PortNumber port, const mad::Mad& mad, const mad::Address& to,
              const absl::Status& status) override;
  void OnOptions(const cm::Options& options) override { options_ = options; }
  void OnRemoval() override;
  void OnBareId() override { is_following_ = false; }

 private:
  using State = cm::State;
  using LapState = cm::LapState;
  using Message = cm::Message;
  using EventKind = cm::EventKind;
  using Code = absl::StatusCode;
  using Bytes = std::vector<uint8_t>;

  // An event that the application has yet to be given.
  struct Notice {
    EventKind kind;
    std::optional<int64_t> code = 0;  // Nothing if any will do.
    mad::Mad message;
  };
  // A message that is repeated until it is answered.
  struct Repeated {
    mad::Mad mad;
    Duration wait{};
    int retries_left = 0;
    Time due;
    bool has_any_tid = false;
  };
  // A connect or a LAP that has not been sent yet.
  struct Request {
    cm::ConnectOptions options;  // Paths take the place of its destinations as they come.
    Bytes private_data;
    bool is_lap = false;

    // Of the path query under way.
    mad::Mad question;
    PortNumber port = 0;
    Time began;
    Time last_try;
    std::optional<uint32_t> tid;
    uint64_t turn = 0;  // When it took its TID, among all queries.
    mad::Address asked;
    Code refusal = Code::kOk;
  };
  struct Id {
    bool IsIn(std::initializer_list<State> states) const;
    bool IsIn(std::initializer_list<LapState> states) const;
    // What an MRA or REJ of ours says that it answers.
    uint8_t Unanswered() const;

    CommId number;
    const cm::Endpoint* endpoint = nullptr;  // Null until it is announced, and once it is deleted.
    State state = State::kIdle;
    LapState lap_state = LapState::kUninit;
    bool holds_events = false;
    bool notifies = true;
    std::list<Notice> notices;
    std::optional<Request> request;

    cm::ListenOptions listen;
    std::optional<CommId> backlog_of;  // The listener, while it counts against that one's backlog.

    CommId remote;
    std::optional<Guid> remote_ca;  // While it holds the peer's comm ID and QPN.
    Lid sidr_source;
    ServiceId service;
    ConnectionTerms terms;
    std::optional<Way> proposed;
    bool has_datagram_qp = false;
    enum class QpDue : uint8_t { kNothing, kInit, kArmed, kStopped } qp_due = QpDue::kNothing;

    uint32_t tid = 0;  // Of the exchange under way.
    std::vector<uint32_t> attempts;
    Duration response_wait{};
    int retries = 0;
    std::optional<Repeated> repeated;
    std::optional<Time> timewait_end;
    // What a repeated message is answered with again.
    Bytes mra_data;
    Bytes rtu_data;
    Bytes drep_data;
    uint8_t service_timeout = 0;

    // Of a peer-to-peer connect.
    std::optional<Request> peer_request;
    std::optional<mad::Mad> peer_req;
    bool was_refused_by_peer = false;
  };
  // A message that the CM must now give to a port.
  struct Owed {
    mad::Mad mad;
    Way way;
    bool is_repeat = false;
    bool has_any_tid = false;
    bool has_any_psn = false;
    const Id* has_qpn_of = nullptr;
    std::function<void(const mad::Mad& sent)> on_sent;
    // By default a refusal fails the call under way if there is an `on_sent`, and else is a loss.
    std::function<void(Code)> on_refused;
  };
  struct Call {
    CommId id;
    CmCall::Kind kind;
    std::vector<Code> errors;  // It must fail with one of these, or succeed if there is none.
    bool keeps_qp = false;
    const ibv_qp_attr* qp = nullptr;
    ibv_qp_attr qp_before{};
  };
  struct Arrival {
    const mad::Mad& mad;
    Message message;
    Way back;
  };

  // model.cc

  bool Follows();
  // Passes the rule if it `holds`, and returns that. `problem` follows the name of its subject.
  bool Check(Rule& rule, bool holds, const Id* id, const char* problem);
  void Break(Rule& rule, const Id* id, const std::string& problem);
  Time now() const { return rules_.world_.queue().now(); }
  const fabric::Fabric& fabric() const { return rules_.world_.fabric(); }
  Guid ca_guid() const { return fabric().topology().node(node_).guid; }
  Id* Find(CommId number);
  const ibv_qp_attr* QpOf(const Id& id) const;
  void OnBirth(const mad::StateChanged& birth);
  void OnQpEvent(const mad::Raised& raised);
  void OnDiagnostic(const mad::StaleConnection& said);
  void OnWaiting(const mad::Waiting& said);
  void OnArrival(const mad::Event& event, const mad::MadReceived& received);
  void CheckDelivery(PortNumber port, const mad::Mad& mad, const mad::Address& from);
  void OweUnprompted(const mad::Mad& mad);
  void Compare(Owed& owed, PortNumber port, const mad::Mad& mad, const mad::Address& to);
  void CheckQp(const Id& id, const ibv_qp_attr& wanted);
  void CheckQpDue(Id& id);
  void CheckAtRest(Id& id);
  void CheckCounts();

  // model_timers.cc

  // Catches up with what has ended in silence, and checks that no timer is overdue.
  void CatchUp();
  bool IsDue(Time due) const { return due == now() || (due < now() && resumed_ == now()); }
  void Repeat(Id& id, const mad::Mad& sent);
  void Retry(Id& id);
  void GiveUp(Id& id);
  void BeginTimewait(Id& id);
  void EndTimewait(Id& id);
  void Enter(Id& id, State state);
  void Raise(Id& id, Notice notice) { id.notices.push_back(notice); }
  // The same for an event that ends a connection or an attempt.
  void RaiseEnd(Id& id, Notice notice);

  // model_calls.cc

  void FailIf(bool cause, Code code);
  void CheckArguments(const Id& id, const CmCall& call);
  void CheckQpChoices(const Id& id, const cm::QpChoices& choices, std::optional<Qpn> qpn,
                      bool is_datagram);
  void CarryOut(Id& id, const CmCall& call);
  void Listen(Id& id, const cm::ListenOptions& options);
  Owed& Accept(Id& id, const cm::AcceptOptions& options);
  Owed& Reject(Id& id, unsigned reason, mad::ByteSpan data);
  void Confirm(Id& id, mad::ByteSpan data);
  void AnswerDreq(Id& id, mad::ByteSpan data);
  Code Notify(Id& id, cm::QpEvent event);
  void Destroy(Id& id);

  // model_requests.cc

  void CheckDestinations(const cm::ConnectOptions& options);
  Code Begin(Id& id, Request request);
  // Asks for the next path that is lacking, or owes the message. Ends the request if it fails.
  Code Proceed(Id& id);
  Code Ask(Request& request, const cm::AlternatePath& wanted, std::optional<PKey> p_key);
  Code FindPort(std::optional<PortNumber> wanted, PortNumber& found) const;
  Code OweReq(Id& id, const Request& request);
  mad::Mad ReqFor(const Id& id, const Request& request, const mad::PathRecord& path) const;
  Code OweLap(Id& id, const Request& request);
  void FailPath(Id& id, Code cause);
  mad::Address SaAddress(PortNumber port) const;
  void OnQuestion(PortNumber port, const mad::Mad& mad, const mad::Address& to, Code sent);
  void OnAnswer(PortNumber port, const mad::Mad& answer);
  void CatchUpWithQuery(Id& id);

  // model_messages.cc

  static mad::MadField<mad::ByteSpan> PrivateDataField(Message message);
  static mad::Mad Make(Message message, uint32_t tid, CommId local, CommId remote,
                       mad::ByteSpan data = {});
  static mad::Mad Make(Message message, const Id& id, mad::ByteSpan data = {}) {
    return Make(message, id.tid, id.number, id.remote, data);
  }
  static uint32_t TidOf(const mad::Mad& mad) { return static_cast<uint32_t>(mad.tid().value()); }
  Owed& Owe(const mad::Mad& mad, const Way& way) { return owed_.emplace_back(Owed{mad, way}); }
  Owed& OweMra(const Id& id, uint32_t tid, const Way& way, uint8_t timeout, mad::ByteSpan data);
  Owed& OweDreq(const Id& id, mad::ByteSpan data);
  void EnterMraSent(Id& id, uint8_t timeout, mad::ByteSpan data);
  void Establish(Id& id, const mad::Mad& rtu);
  // These are false if the message is dropped.
  bool Receive(const Arrival& in);
  Id* Addressee(const Arrival& in);
  bool ReceiveRepeat(Id& id, const Arrival& in);
  bool ReceiveRep(Id& id, const Arrival& in);
  bool ReceiveMra(Id& id, const Arrival& in);
  bool ReceiveRej(Id& id, const Arrival& in);
  bool ReceiveDreq(Id& id, const Arrival& in);
  bool ReceiveLap(Id& id, const Arrival& in);
  void CountDuplicate(const Arrival& in, bool is_duplicate = true);

  // model_intake.cc

  bool ReceiveReq(const Arrival& in);
  bool ReceiveSidrReq(const Arrival& in);
  bool ReceivePeerReq(Id& id, const Arrival& in);
  // Refuses the REQ unless it returns true, and else fills in `id`.
  bool Admit(const Arrival& in, Id& id);
  void Refuse(const Arrival& in, unsigned reason, std::optional<Gid> ari = std::nullopt);
  bool RefuseIfStale(const Arrival& in, Guid ca);
  void Diagnose(const Arrival& in, Guid ca, const Id& old, bool is_about_qpn);
  Id* HolderOf(Guid ca, CommId remote);
  Id* ListenerFor(ServiceId service);
  Id* AwaitingPeer(ServiceId service, const Gid& gid);
  bool HasRoom(const Id& listener) const;

  CmRules& rules_;
  const NodeId node_;
  const cm::ConnectionManager& manager_;
  cm::Options options_;
  bool is_following_ = true;
  bool is_removed_ = false;
  std::optional<Time> resumed_;  // When its last pause ended.
  std::map<CommId, Id> ids_;
  std::map<PortNumber, cm::Counters> counters_;
  uint64_t last_turn_ = 0;
  // The CM's messages that have reached a port, and that the MAD layer has yet to pass on.
  std::list<std::pair<mad::EventId, mad::MadReceived>> arrived_;

  // Of this step.
  bool is_touched_ = false;
  bool is_in_callback_ = false;
  bool timewait_has_fired_ = false;
  std::vector<Call> calls_;
  std::list<Owed> owed_;
  std::optional<std::pair<Id, mad::Mad>> unborn_;  // A request's ID, and that request.
  std::optional<mad::StaleConnection> diagnostic_;
};

}  // namespace weft::scenarios
