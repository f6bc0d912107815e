// What our side's CM must have been doing while a recording was made.
//
// A capture shows what was sent, and not what arrived. This model says what the arrival of a peer's
// message would have done, so that the import can compare that with what our side sent next. It
// only guides the import: the real CM is judged when the scenario runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "cm/connection_manager.h"
#include "cm/protocol.h"
#include "scenarios/import/report.h"

namespace weft::scenarios {

// What follows a message sooner than this is taken to be its direct effect.
inline constexpr Duration kPromptTime = std::chrono::milliseconds(50);

// These four need a CM message. An ID that the message does not give is 0.
cm::Message TypeOf(const ReportedMad& reported);
CommId SenderIdOf(const ReportedMad& reported);
CommId ReceiverIdOf(const ReportedMad& reported);
bool IsRequest(const ReportedMad& reported);  // A REQ or SIDR_REQ.

bool IsRejection(const ReportedMad& reported, cm::RejectReason reason);
// Whether it is REJ 8, or a SIDR_REP that says the same.
bool SaysNoListener(const ReportedMad& reported);

// How far a real stack's retry may be from ours, which waits for `interval`.
Duration RetrySlack(Duration interval);

// One ID of our side. Comm IDs and QPNs are those of the recording.
struct ModelId {
  // A message that is repeated until it is answered.
  struct Outstanding {
    cm::Message message = cm::Message::kReq;
    Duration wait{};
    Duration due{};
    int retries_left = 0;
  };

  // Whether the CM still knows the peer's comm ID and QPN as those of this connection.
  bool is_live() const;

  size_t peer = 0;  // Its party.
  CommId ours;      // 0 until our side has sent a message from it.
  CommId theirs;
  Qpn our_qpn;
  std::pair<Guid, Qpn> their_qp;
  cm::State state = cm::State::kIdle;
  cm::LapState lap_state = cm::LapState::kUninit;
  std::vector<Tid> attempts;  // The TIDs of its REQs, the present one last.
  Duration response_wait{};
  int retries = 0;
  uint8_t ack_timeout = 0;
  std::optional<Outstanding> outstanding;
  Duration timewait_end{};
};

// A message that a CM sends by itself, because another has arrived.
struct AutomaticReply {
  bool Matches(const ReportedMad& ours) const;

  cm::Message message = cm::Message::kDrep;
  CommId to;                 // The peer's ID.
  std::optional<size_t> id;  // Ours that sends it, if one does.
};

// What the arrival of a peer's message would do.
struct Reaction {
  std::optional<size_t> id;  // Whom it is for. A new ID has the number that it will get.
  ModelId after;             // That ID afterwards.
  bool makes_id = false;
  bool changes_state = false;
  std::vector<AutomaticReply> replies;
  std::optional<size_t> stale_id;  // An established connection that is ended as stale.

  // What must hold beforehand, for the recorded reply to come about.
  bool needs_id_destroyed = false;
  cm::Options needs_options;
};

// How well a message of our side suits an ID, from worst to best.
enum class Fit : uint8_t { kImpossible, kMistimedRetry, kCall, kRetry };

// `id` is null if the message belongs to none that is known.
Fit FitOf(const ModelId* id, const ReportedMad& ours);

class RecordedCm {
 public:
  // `packet_life_time` is that of every path.
  explicit RecordedCm(uint8_t packet_life_time) : packet_life_time_(packet_life_time) {}

  const ModelId& id(size_t number) const { return ids_[number]; }
  size_t id_count() const { return ids_.size(); }
  const cm::Options& options() const { return options_; }

  // `next` is our side's next message on that connection, or null. It tells what the protocol
  // leaves open: whether there is a listener, and whether a repeated message gets an MRA.
  Reaction ReactionTo(const ReportedMad& theirs, Duration now, const ReportedMad* next) const;
  // REQUIRES: nothing has changed since ReactionTo gave `reaction`.
  void Apply(const Reaction& reaction, Duration now);

  // The ID that sent it, if it is known.
  std::optional<size_t> SenderOf(const ReportedMad& ours) const;
  // These three take note of a message of our side. For a call, `next` is as above, and the result
  // is the ID, which a request may have made.
  size_t NoteCall(const ReportedMad& ours, const ReportedMad* next);
  void NoteRetry(size_t number, const ReportedMad& ours);
  void NoteReply(size_t number, const ReportedMad& ours);

  // What ends a wait without a message.
  void GiveUp(size_t number);
  void Establish(size_t number);
  void Destroy(size_t number);

 private:
  std::optional<size_t> AddresseeOf(const ReportedMad& theirs) const;
  void ReactToRequest(const ReportedMad& request, const ReportedMad* next,
                      Reaction& reaction) const;
  void ReactToRep(const ReportedMad& rep, Reaction& reaction) const;
  bool RejectIfStale(const ReportedMad& theirs, std::pair<Guid, Qpn> qp, Reaction& reaction) const;
  size_t BeginAttempt(const ReportedMad& request, const ReportedMad* next);

  const uint8_t packet_life_time_;
  cm::Options options_;
  std::vector<ModelId> ids_;
  // Each has the latest ID with that key, which need not be live.
  std::map<CommId, size_t> by_our_id_;
  std::map<std::pair<size_t, CommId>, size_t> by_their_id_;
  std::map<std::pair<Guid, Qpn>, size_t> by_their_qp_;
};

}  // namespace weft::scenarios
