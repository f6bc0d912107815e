// Where to begin the explanation of a line that failed because nothing came, or not the right
// thing.
//
// Such a failure is no event. So this class follows the IDs, QPs and SMs of a run, and gives the
// latest events of those that the line names, and what each of them is still waiting for.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mad/events.h"
#include "traces/analysis/circumstances.h"
#include "traces/analysis/statement_words.h"
#include "traces/recent_mads.h"

namespace weft::traces {

// Whether it is a fault, a loss, a stale connection, a warning, or the failure of a connection.
// `recent` has the MADs up to this event.
bool IsTrouble(const mad::Event& event, const RecentMads& recent);

class Suspects {
 public:
  struct Wait {
    mad::EventId event;  // The Waiting that announced it.
    Time due;            // When the subject next acts.
  };
  struct List {
    std::vector<mad::EventId> events;  // Some may be 0.
    std::vector<Wait> waits;
    // Statements whose latest troubles are suspects too.
    std::vector<mad::EventId> calls;
    bool has_trouble = false;           // Whether something among the events went wrong.
    bool is_explained_by_wait = false;  // Whether an ID or a QP is among those that wait.
  };

  // `circumstances` must outlive this, and see each event first.
  explicit Suspects(const Circumstances& circumstances) : circumstances_(circumstances) {}

  // Call it for every event, in order. `recent` has the MADs up to this event.
  void OnEvent(const mad::Event& event, const RecentMads& recent);

  // The first and the last change of state of a CM's ID, or 0.
  mad::EventId BirthOf(NodeId node, CommId id) const;
  mad::EventId LastChangeOf(NodeId node, CommId id) const;

  // For the statement that has failed, at the end of the events so far.
  List For(const StatementWords& failed) const;

 private:
  using IdKey = std::pair<NodeId, uint64_t>;
  using WaitKey = std::tuple<NodeId, mad::Subject, uint64_t>;

  struct Id {
    std::string name;
    absl::string_view state;
    absl::string_view last_raised;
    mad::EventId birth;
    mad::EventId last_change;
    mad::EventId last_event;   // A change of state, or an event for the application.
    mad::EventId last_mishap;  // Of a message of its own.
    bool has_failed = false;   // Whether its last event for the application was trouble.
    NodeId peer_node = mad::kNoNode;
    uint64_t peer = 0;
    uint64_t qpn = 0;
    ServiceId service;  // That it asked for.
  };
  struct Qp {
    mad::EventId last_change;
    mad::EventId first_failure;
  };

  void OnMessage(const mad::Event& event, const mad::MadSent& sent);
  void OnChange(const mad::Event& event, const mad::StateChanged& change);
  void OnRaised(const mad::Event& event, const mad::Raised& raised, bool is_trouble);
  void OnMishap(mad::EventId mishap, const mad::Mad* mad);

  std::vector<IdKey> IdsCalled(absl::string_view selector, const StatementWords& failed) const;
  void AddId(const IdKey& key, List& list) const;
  void AddOneEnd(const IdKey& key, List& list) const;
  void AddQp(const IdKey& key, List& list) const;
  void AddCallsOn(absl::string_view name, List& list) const;
  void AddWaitingIds(std::optional<NodeId> node, List& list) const;
  void AddSms(bool is_asked, List& list) const;
  void AddAilments(NodeId node, List& list) const;
  void AddWaits(NodeId node, mad::Subject subject, std::optional<uint64_t> number,
                List& list) const;

  const Circumstances& circumstances_;
  absl::flat_hash_map<IdKey, Id> ids_;
  absl::flat_hash_map<uint64_t, NodeId> senders_;  // Of CM messages, by their comm ID.
  std::map<std::string, IdKey> names_;
  absl::flat_hash_map<IdKey, Qp> qps_;
  std::map<WaitKey, Wait> waits_;
  absl::flat_hash_map<NodeId, uint32_t> missed_polls_;
  // The statements whose second word is that name, and the one whose as= it is with its second
  // word.
  absl::flat_hash_map<std::string, std::vector<mad::EventId>> calls_;
  absl::flat_hash_map<std::string, std::pair<mad::EventId, std::string>> works_;
  Time now_;
};

}  // namespace weft::traces
