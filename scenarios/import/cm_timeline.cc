// A peer's message arrives in its turn, unless what our side sends next shows that it had not. Then
// it is held. A held message arrives later if one of ours needs it, and otherwise it was lost.
#include "scenarios/import/cm_timeline.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "mad/wire/cm_messages.h"
#include "scenarios/import/cm_threads.h"
#include "scenarios/import/recorded_cm.h"

namespace weft::scenarios {
namespace {

using cm::Message;
using cm::State;
using StepKind = CmStep::Kind;

// What ends a wait just before its timer fires is moved this far ahead, so that it does so in the
// run too.
constexpr Duration kLeadOverTimer = std::chrono::milliseconds(5);

bool IsCopyOf(const ReportedMad& copy, const ReportedMad& original) {
  return &copy != &original && copy.from == original.from && TypeOf(copy) == TypeOf(original) &&
         SenderIdOf(copy) == SenderIdOf(original) && ReceiverIdOf(copy) == ReceiverIdOf(original);
}

CmThreads::Messages NewestFirst(CmThreads::Messages messages) {
  std::ranges::reverse(messages);
  return messages;
}

bool AwaitsRtu(const ModelId& id) {
  return id.state == State::kRepSent || id.state == State::kMraRepRcvd;
}

class CmReconstruction {
 public:
  CmReconstruction(Report& report, size_t ours, uint8_t packet_life_time)
      : report_(report), ours_(ours), threads_(report, ours), model_(packet_life_time) {}

  CmTimeline Run() {
    for (const ReportedMad& reported : report_.mads) {
      turn_ = &reported;
      EndWaitsThatAreDue();
      DropRepliesOlderThan(reported.time - kPromptTime);
      if (!threads_.Includes(reported)) continue;
      reported.from == ours_ ? OnOurs(reported) : OnTheirs(reported);
    }
    timeline_.replies_after_end = owed_.size();
    // Each peer's message began as a loss, and those that have arrived since have a second step.
    std::erase_if(timeline_.steps, [&](const CmStep& step) {
      return step.kind == StepKind::kLoss && !held_.contains(step.message);
    });
    for (const ReportedMad* lost : held_) {
      report_.Infer(
          *lost, absl::StrCat("a ", cm::Name(TypeOf(*lost)), " was lost on its way to our side"));
    }
    return std::move(timeline_);
  }

 private:
  struct OwedReply {
    AutomaticReply reply;
    const ReportedMad* cause;
    Duration since;
  };

  CmStep& Add(StepKind kind, Duration time, const ReportedMad* message, std::optional<size_t> id) {
    return timeline_.steps.emplace_back(CmStep{.kind = kind,
                                               .turn = turn_,
                                               .time = time,
                                               .message = message,
                                               .id = id,
                                               .options = model_.options()});
  }

  const ModelId* IdAt(std::optional<size_t> number) const {
    return number && *number < model_.id_count() ? &model_.id(*number) : nullptr;
  }

  Duration AheadOfTimer(std::optional<size_t> number, Duration time) const {
    const ModelId* id = IdAt(number);
    if (id == nullptr || !id->outstanding || time > id->outstanding->due) return time;
    return std::min(time, id->outstanding->due - kLeadOverTimer);
  }

  // `last` is the ID's latest message, by which its thread is found when the timer is due.
  void WatchTimer(std::optional<size_t> number, const ReportedMad& last) {
    if (const ModelId* id = IdAt(number); id != nullptr && id->outstanding) {
      timers_.insert({{id->outstanding->due, *number}, &last});
    }
  }

  void OnTheirs(const ReportedMad& theirs) {
    Add(StepKind::kLoss, theirs.time, &theirs, std::nullopt);
    held_.insert(&theirs);
    DeliverUnlessContradicted(theirs);
  }

  void DeliverUnlessContradicted(const ReportedMad& theirs) {
    const ReportedMad* next = threads_.NextOfOurs(theirs, *turn_);
    const Reaction reaction = model_.ReactionTo(theirs, turn_->time, next);
    const bool waits = reaction.replies.empty() ? HasNotArrived(theirs, reaction, next)
                                                : ReplyIsNotNext(theirs, reaction, next);
    if (!waits) Deliver(theirs, reaction, theirs.time, next);
  }

  bool IsRepeated(const ReportedMad& theirs) const {
    return std::ranges::any_of(threads_.Around(theirs, theirs),
                               [&](const ReportedMad* other) { return IsCopyOf(*other, theirs); });
  }

  // A message that gets an automatic reply is held until that reply's turn, which keeps the order
  // of replies. With no sign of a loss it arrives all the same, and the run shows the difference.
  bool ReplyIsNotNext(const ReportedMad& theirs, const Reaction& reaction,
                      const ReportedMad* next) const {
    const ReportedMad* next_of_all = threads_.NextOfOurs(*turn_);
    if (next_of_all != nullptr && owed_.empty() && reaction.replies[0].Matches(*next_of_all) &&
        next_of_all->time - theirs.time < kPromptTime) {
      return false;
    }
    return next != nullptr || IsRepeated(theirs);
  }

  // For a message that gets no automatic reply.
  bool HasNotArrived(const ReportedMad& theirs, const Reaction& reaction,
                     const ReportedMad* next) const {
    if (!reaction.changes_state) return false;
    if (next == nullptr) return reaction.makes_id && IsRepeated(theirs);
    const Fit fit = FitOf(&reaction.after, *next);
    if (fit < FitOf(IdAt(reaction.id), *next)) return true;
    // An answer that follows a later copy at once is the answer to that copy. An MRA is different,
    // as a repeated message is just what draws it.
    if (fit != Fit::kCall || TypeOf(*next) == Message::kMra ||
        next->time - theirs.time < kPromptTime) {
      return false;
    }
    return std::ranges::any_of(threads_.Around(theirs, *next), [&](const ReportedMad* copy) {
      return copy > &theirs && copy < next && IsCopyOf(*copy, theirs) &&
             next->time - copy->time < kPromptTime;
    });
  }

  void Deliver(const ReportedMad& theirs, const Reaction& reaction, Duration time,
               const ReportedMad* next) {
    if (held_.erase(&theirs) == 0) {
      report_.Infer(theirs, absl::StrCat("a ", cm::Name(TypeOf(theirs)), " arrived twice"));
    } else if (time - theirs.time >= kPromptTime) {
      report_.Infer(theirs, absl::StrCat("a ", cm::Name(TypeOf(theirs)), " arrived late"));
    }
    if (reaction.needs_id_destroyed) Add(StepKind::kDestroy, time, nullptr, reaction.id);
    const Duration step_time = reaction.changes_state ? AheadOfTimer(reaction.id, time) : time;
    model_.Apply(reaction, time);
    CmStep& step = Add(StepKind::kArrival, step_time, &theirs, reaction.id);
    if (IsRequest(theirs) && !reaction.id && !reaction.replies.empty()) step.refusal = next;
    WatchTimer(reaction.id, theirs);
    for (const AutomaticReply& reply : reaction.replies)
      owed_.push_back({reply, &theirs, turn_->time});
  }

  void OnOurs(const ReportedMad& ours) {
    const auto is_explained = [&] {
      return OwedReplyLike(ours) != owed_.end() || FitNow(ours) >= Fit::kCall;
    };
    // A message that was held is a likelier cause than a second arrival of one that was not.
    if (!is_explained()) DeliverCauseOf(ours, /*is_held=*/true);
    if (!is_explained()) DeliverCauseOf(ours, /*is_held=*/false);
    if (!TakeReply(ours) && !TakeCallOrRetry(ours)) TakeUnexplained(ours);
    // What had to wait for this message may arrive now.
    for (const ReportedMad* theirs : threads_.Around(ours, ours)) {
      if (held_.contains(theirs) && ours.time - theirs->time < kPromptTime) {
        DeliverUnlessContradicted(*theirs);
      }
    }
  }

  Fit FitNow(const ReportedMad& ours) const { return FitOf(IdAt(model_.SenderOf(ours)), ours); }

  std::deque<OwedReply>::iterator OwedReplyLike(const ReportedMad& ours) {
    return std::ranges::find_if(owed_,
                                [&](const OwedReply& owed) { return owed.reply.Matches(ours); });
  }

  // Whether `ours` is the automatic reply in `reaction`, or a call that it makes possible.
  bool Explains(const Reaction& reaction, const ReportedMad& ours) const {
    if (!reaction.replies.empty()) return reaction.replies[0].Matches(ours);
    const bool is_sender =
        reaction.makes_id ? !model_.SenderOf(ours) : reaction.after.ours == SenderIdOf(ours);
    return reaction.changes_state && is_sender && FitOf(&reaction.after, ours) >= Fit::kCall;
  }

  // Delivers the latest message of the peer that explains `ours`, among those that are held or
  // among those that are not.
  void DeliverCauseOf(const ReportedMad& ours, bool is_held) {
    for (const ReportedMad* theirs : NewestFirst(threads_.Around(ours, ours))) {
      if (theirs > &ours || theirs->from == ours_ || held_.contains(theirs) != is_held) continue;
      const Reaction reaction = model_.ReactionTo(*theirs, ours.time, &ours);
      if (!Explains(reaction, ours)) continue;
      const bool is_prompt = ours.time - theirs->time < kPromptTime;
      return Deliver(*theirs, reaction, is_prompt ? theirs->time : ours.time, &ours);
    }
  }

  bool TakeReply(const ReportedMad& ours) {
    const auto owed = OwedReplyLike(ours);
    if (owed == owed_.end()) return false;
    const std::optional<size_t> id = owed->reply.id;
    owed_.erase(owed);
    if (id) model_.NoteReply(*id, ours);
    Add(StepKind::kReply, ours.time, &ours, id);
    WatchTimer(id, ours);
    return true;
  }

  bool TakeCallOrRetry(const ReportedMad& ours) {
    const std::optional<size_t> sender = model_.SenderOf(ours);
    if (sender && AwaitsRtu(model_.id(*sender)) &&
        (TypeOf(ours) == Message::kDreq || TypeOf(ours) == Message::kLap)) {
      EstablishByData(*sender, AheadOfTimer(sender, ours.time), ours);
    }
    if (FitNow(ours) == Fit::kImpossible) return false;
    if (FitNow(ours) == Fit::kCall) {
      const Duration time = AheadOfTimer(sender, ours.time);
      const size_t id = model_.NoteCall(ours, threads_.NextOfOurs(ours, ours));
      Add(StepKind::kCall, time, &ours, id);
      if (TypeOf(ours) == Message::kDreq &&
          ours.mad.Get(mad::kDreq.remote_qpn) != model_.id(id).their_qp.second) {
        report_.NotKept(
            ours, absl::StrCat("a DREQ for another QP than the peer has named", kRunStopsHere));
      }
      WatchTimer(id, ours);
      return true;
    }
    const ModelId::Outstanding sent = *model_.id(*sender).outstanding;
    if (FitNow(ours) == Fit::kMistimedRetry) {
      report_.NotKept(ours,
                      absl::StrCat("our side repeats a ", cm::Name(sent.message),
                                   sent.retries_left == 0 ? " more often than our CM will"
                                                          : " sooner or later than our CM will",
                                   kRunStopsHere));
    }
    Add(StepKind::kRetry, ours.time, &ours, sender).interval = sent.wait;
    model_.NoteRetry(*sender, ours);
    WatchTimer(sender, ours);
    return true;
  }

  void TakeUnexplained(const ReportedMad& ours) {
    const absl::string_view name = cm::Name(TypeOf(ours));
    const std::optional<size_t> sender = model_.SenderOf(ours);
    const ReportedMad* request = nullptr;
    for (const ReportedMad* other : threads_.Around(ours, ours)) {
      if (other < &ours && IsRequest(*other)) request = other;
    }
    if (!sender && request == nullptr) {
      ++report_.unused[absl::StrCat(name, " of a connection that began before the recording")];
      return;
    }
    // A request that was answered, in whatever way, was not lost.
    if (held_.contains(request)) {
      const Reaction reaction = model_.ReactionTo(*request, ours.time, &ours);
      Deliver(*request, reaction, ours.time, &ours);
      owed_.clear();
    }
    const bool is_peer_to_peer =
        sender && TypeOf(ours) == Message::kRep && !model_.id(*sender).attempts.empty();
    report_.NotKept(
        ours, is_peer_to_peer
                  ? absl::StrCat("a peer-to-peer connect", kRunStopsHere)
                  : absl::StrCat("our side sends a ", name,
                                 " that no call and no recorded message would draw from our CM",
                                 kRunStopsHere));
    Add(StepKind::kUnexplained, ours.time, &ours, sender);
  }

  void EstablishByData(size_t id, Duration time, const ReportedMad& evidence) {
    report_.Infer(evidence, "data established a connection whose RTU had not come");
    model_.Establish(id);
    Add(StepKind::kEstablish, time, nullptr, id);
  }

  void EndWaitsThatAreDue() {
    while (!timers_.empty() && timers_.begin()->first.first <= turn_->time) {
      const auto [key, last] = *timers_.begin();
      timers_.erase(timers_.begin());
      const std::optional<ModelId::Outstanding>& sent = model_.id(key.second).outstanding;
      if (sent && sent->due == key.first) EndWait(key.second, *last);
    }
  }

  // The ID's retry is due. If the recording has none, something has ended the wait unseen.
  void EndWait(size_t number, const ReportedMad& last) {
    const ModelId id = model_.id(number);
    const ModelId::Outstanding sent = *id.outstanding;
    const CmThreads::Messages near = threads_.Around(last, *turn_);
    const auto next = std::ranges::find_if(near, [&](const ReportedMad* other) {
      return other >= turn_ && other->from == ours_ && SenderIdOf(*other) == id.ours &&
             (TypeOf(*other) == sent.message || IsRequest(*other));
    });
    const bool is_retried = next != near.end() && TypeOf(**next) == sent.message &&
                            (!IsRequest(**next) || (*next)->mad.tid() == id.attempts.back());
    if (is_retried && (sent.retries_left > 0 || (*next)->time - sent.due <= RetrySlack(sent.wait)))
      return;
    if (sent.retries_left == 0) return model_.GiveUp(number);

    const Duration time = sent.due - sent.wait / 2;
    for (const ReportedMad* theirs : NewestFirst(near)) {
      if (!held_.contains(theirs)) continue;
      const Reaction reaction = model_.ReactionTo(*theirs, time, nullptr);
      if (reaction.id == number && reaction.changes_state && reaction.replies.empty()) {
        return Deliver(*theirs, reaction, time, nullptr);
      }
    }
    if (AwaitsRtu(id)) return EstablishByData(number, time, last);
    const std::string stops = absl::StrCat("our side stops repeating a ", cm::Name(sent.message));
    if (id.state == State::kDreqSent || id.state == State::kSidrReqSent) {
      report_.Infer(last, absl::StrCat(stops, ", so its ID was destroyed"));
      model_.Destroy(number);
      Add(StepKind::kDestroy, time, nullptr, number);
      return;
    }
    report_.NotKept(last, absl::StrCat(stops, " that our CM will repeat", kRunStopsHere));
    model_.GiveUp(number);
  }

  void DropRepliesOlderThan(Duration time) {
    for (; !owed_.empty() && owed_.front().since < time; owed_.pop_front()) {
      const OwedReply& owed = owed_.front();
      report_.NotKept(*owed.cause,
                      absl::StrCat("a ", cm::Name(TypeOf(*owed.cause)), " draws no ",
                                   cm::Name(owed.reply.message),
                                   " from our side, and no retry shows that it was lost",
                                   kRunStopsHere, " unless you drop it"));
    }
  }

  Report& report_;
  const size_t ours_;
  const CmThreads threads_;
  RecordedCm model_;
  CmTimeline timeline_;
  const ReportedMad* turn_ = nullptr;
  std::set<const ReportedMad*> held_;
  std::deque<OwedReply> owed_;
  // By when each is due, and its ID. Some are of waits that have ended since.
  std::map<std::pair<Duration, size_t>, const ReportedMad*> timers_;
};

}  // namespace

CmTimeline ReconstructCm(Report& report, size_t ours, uint8_t packet_life_time) {
  return CmReconstruction(report, ours, packet_life_time).Run();
}

}  // namespace weft::scenarios
