// What an application that asks the SA through our SaClient is told: it is what came on the wire,
// it comes neither earlier nor later than documented, and a few lost MADs do not spoil it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "mad/agent.h"
#include "scenarios/invariants/outside/sa/rmpp_senders.h"
#include "scenarios/invariants/outside/sm/retry_watch.h"

namespace weft::scenarios::reference {

class SaCalls {
 public:
  // All must outlive it.
  SaCalls(const Evidence& evidence, const SubnetWatch& watch, const RmppSenders& transfers,
          Verdicts& verdicts);

  // The request that the port sends between these two calls, if it sends one, is the call's.
  // REQUIRES: no other query is waiting for room in that client's window.
  void BeginAsking(fabric::PortRef port) { asking_ = port; }
  std::optional<Tid> EndAsking();
  void OnOutcome(fabric::PortRef port, Tid tid, const absl::StatusOr<mad::Message>& outcome);

  void OnEvent(const mad::Event& event);
  void OnRefusal(fabric::PortRef sender, const mad::Mad& refused) {
    repeats_.OnRefusal(sender, refused);
  }
  void EndStep();

 private:
  // The ports of one node may use the same TIDs.
  using Key = std::pair<fabric::PortRef, Tid>;
  struct Call {
    Time began;
    uint64_t revision = 0;
    bool began_at_rest = false;
    std::optional<mad::Mad> answer;  // The first that came. Of a table, its first segment.
    Time answered;
    int drops = 0;
    bool was_delayed = false;
    std::optional<Time> ended;  // A receiver goes on acknowledging for a while after that.
  };

  Key KeyOf(const mad::Event& event, const mad::MadSent& sent) const;
  bool IsOdd(NodeId node, const Call& call) const;
  std::string OutcomeProblem(const Call& call, Tid tid,
                             const absl::StatusOr<mad::Message>& outcome) const;
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnReceived(const mad::Event& event, const mad::MadReceived& received);
  void JudgeOverdue(Time now);

  const Evidence& evidence_;
  const SubnetWatch& watch_;
  const RmppSenders& transfers_;
  Rule outcomes_;
  Rule acknowledges_;
  RetryWatch repeats_;
  std::map<Key, Call> calls_;
  std::optional<fabric::PortRef> asking_;
  std::optional<Tid> asked_;
  std::pair<mad::EventId, std::optional<Key>> last_sent_;  // The last MAD, and its call.
  std::optional<std::pair<Key, mad::EventId>> owed_ack_;
  std::optional<Time> last_corruption_;  // Of any MAD, on a cable.
  Time next_look_;
};

}  // namespace weft::scenarios::reference
