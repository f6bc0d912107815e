// What a CM owes its peers, judged from the messages that it receives and sends: the answer to a
// repeated or stale message, silence once a message is settled, and the path that it sends on.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cm/protocol.h"
#include "scenarios/invariants/violation.h"

namespace weft::scenarios {

class World;

class CmDuties {
 public:
  CmDuties(const World& world, const Excuses& excuses, Violation& violation)
      : world_(world), excuses_(excuses), violation_(violation) {}

  void OnEvent(const mad::Event& event);
  // A CM answers in the step that brings the question.
  void EndStep();

 private:
  using Key = std::pair<NodeId, CommId>;
  using PeerKey = std::tuple<NodeId, Guid, CommId>;

  struct Id {
    absl::string_view state;
    CommId peer;  // 0 unless the message that brought it was seen to be handled.
    Guid peer_ca;
    bool is_active = false;
    Lid alternate;  // Of the peer, from the REQ; 0 once a LAP may have changed it.
    bool has_migrated = false;
  };
  struct Duty {
    mad::Event trigger;
    cm::Message answer;
    const char* rule;
  };

  void OnReceived(const mad::Event& event, const mad::MadReceived& received);
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnTransition(const mad::Event& event, const mad::StateChanged& change);
  void OnStale(const mad::Event& event, const mad::StaleConnection& stale);
  void MeetPeer(const Key& key, Id& id, const mad::Mad& message);
  void ForgetPeer(NodeId node, Id& id);
  bool SendsMra(NodeId node, const Id& id) const;
  void Owe(const mad::Event& trigger, cm::Message answer, const char* rule);

  const World& world_;
  const Excuses& excuses_;
  Violation& violation_;
  absl::flat_hash_map<Key, Id> ids_;
  absl::flat_hash_map<PeerKey, CommId> by_peer_;

  // Of this step.
  std::optional<mad::Mad> received_;
  std::optional<mad::Mad> req_sent_;
  std::optional<Key> unannounced_;
  std::vector<Duty> duties_;
  mad::EventId retry_;
};

}  // namespace weft::scenarios
