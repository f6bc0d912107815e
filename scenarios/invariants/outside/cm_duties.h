// What a CM owes its peers, judged from the messages that it receives and sends: the answer to a
// repeated or stale message, silence once a message is settled, and the path that it sends on.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cm/protocol.h"
#include "scenarios/invariants/outside/evidence.h"
#include "scenarios/invariants/verdicts.h"
#include "scenarios/world/connection_managers.h"

namespace weft::scenarios {

// Besides the wire it reads the state of each ID, which its application can ask for at any time.
class CmDuties {
 public:
  // All must outlive it. Of `cms` it reads only where a CM runs, and how it was set up.
  CmDuties(const Evidence& evidence, const ConnectionManagers& cms, Verdicts& verdicts);

  void OnEvent(const mad::Event& event);
  void OnRefusal(NodeId sender, const mad::Mad& mad);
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
    std::set<cm::Message> sent;
  };
  struct Duty {
    mad::Event trigger;
    cm::Message answer;
    Rule* rule;
    const char* problem;
  };

  void OnReceived(const mad::Event& event, const mad::MadReceived& received);
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnTransition(const mad::Event& event, const mad::StateChanged& change);
  void OnStale(const mad::Event& event, const mad::StaleConnection& stale);
  void MeetPeer(const Key& key, Id& id, const mad::Mad& message);
  void ForgetPeer(NodeId node, Id& id);
  bool SendsMra(NodeId node, const Id& id) const;
  void Owe(const mad::Event& trigger, cm::Message answer, Rule& rule, const char* problem);
  void Discharge(NodeId node, cm::Message answer, void (Rule::*verdict)());

  const Evidence& evidence_;
  const ConnectionManagers& cms_;
  Rule answers_repeats_;
  Rule ends_stale_;
  Rule delivers_requests_;
  Rule repeats_only_unanswered_;
  Rule follows_migration_;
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
