// The multicast groups and subscriptions that each SA has granted, as learnt from the requests and
// answers on the wire. Its later answers, its notices and the switches' tables must agree.
//
// An SA drops the memberships of a port that it has lost sight of, and nothing on the wire says
// when. So a grant counts as certain only until its port changes state, gets other P_Keys or is
// told to register again, and the rules demand nothing of the others.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "fabric/topology/topology.h"
#include "mad/wire/sa_records.h"
#include "scenarios/invariants/outside/evidence.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

class GroupModel {
 public:
  // Both must outlive it.
  GroupModel(const Evidence& evidence, Verdicts& verdicts)
      : evidence_(evidence),
        join_states_(verdicts, "sa_join_states"),
        join_partitions_(verdicts, "sa_join_partitions"),
        reports_ends_(verdicts, "sa_reports_group_ends"),
        reaches_members_(verdicts, "multicast_reaches_members") {}

  void OnEvent(const mad::Event& event);
  // An answer that the SA's port refuses to send still shows what the SA has done.
  void OnRefusal(NodeId sender, const mad::MadSent& refused);

  // Call it once the subnet of `master` has converged. It judges whether the members of each group
  // reach each other, and whether the subscribers have heard of the groups that ended.
  void JudgeConverged(fabric::PortRef master);

 private:
  struct Member {
    bool is_full() const;

    std::optional<fabric::PortRef> port;  // Nothing for a switch, or if the GUID is not unique.
    Time since;                           // When the SA received its first join.
    uint8_t join_state = 0;
    bool is_certain = false;
  };
  struct Group {
    bool has_full_member() const;
    // Gives up the certainty of those members that only an uncertain one has kept in the group.
    void DoubtDependents();

    Lid mlid;
    PKey p_key;
    std::map<Guid, Member> members;
  };
  // A port that has asked for every notice.
  struct Subscriber {
    Lid lid;
    std::map<Gid, Time> told_of_end;  // When it was last sent trap 67 for each group.
    std::vector<Gid> owed_ends;
    std::set<Tid> unanswered_reports;
  };
  // A Set or Delete that has reached the SA.
  struct Request {
    mad::Mad mad;
    Time received;
    int copies = 0;             // How many await their answers.
    bool is_ambiguous = false;  // Copies with this TID ask for different things.
  };
  // What one SM has granted since it last started or changed its state.
  struct Term {
    // The SA may have dropped the grants of each port for which `is_affected` holds.
    void Doubt(absl::FunctionRef<bool(fabric::PortRef)> is_affected);

    uint64_t claim = 0;
    uint64_t number = 0;
    std::map<std::pair<Lid, Tid>, Request> requests;
    std::map<Gid, Group> groups;
    std::map<fabric::PortRef, Subscriber> subscribers;
    // The SA may hold memberships that this model does not know of.
    bool is_incomplete = false;
  };

  // Null unless an SM runs on `port`.
  Term* TermAt(fabric::PortRef port);
  void OnReceived(const mad::Event& event, const mad::MadReceived& received);
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnSetOfPort(NodeId node, const mad::Mad& set, Time now);
  void OnJoined(const mad::Event& event, Term& term, const Request& request,
                const mad::McMemberRecord& granted);
  void OnLeft(const mad::Event& event, Term& term, const Request& request,
              const mad::McMemberRecord& left);
  void OnSubscription(Term& term, const Request& request, Lid from);
  void JudgeJoinState(const mad::Event& event, const Term& term, const Group& group,
                      const Member& member, bool agrees);
  void JudgeReports(const Term& term);

  std::string WhoIsNotReached(const Gid& mgid, const Group& group) const;
  std::optional<fabric::PortRef> OnlyAdapterPort(
      absl::FunctionRef<bool(const fabric::Port&)> is_wanted) const;
  bool HoldsKey(fabric::PortRef port, PKey key) const;

  const Evidence& evidence_;
  Rule join_states_;
  Rule join_partitions_;
  Rule reports_ends_;
  Rule reaches_members_;
  std::map<fabric::PortRef, Term> terms_;
  // When a MAD was last lost or tampered with, or an Active port last went down.
  std::optional<Time> last_trouble_;
  std::optional<Time> switch_keys_written_;
  std::map<NodeId, Time> keys_rewritten_;  // Of the nodes that had an Active port at the time.
};

}  // namespace weft::scenarios
