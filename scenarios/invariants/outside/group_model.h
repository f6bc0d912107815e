// The multicast groups and subscriptions that each SA has granted, kept apart from the SA's own and
// learnt from its answers. Its later answers, its notices and the switches' tables must agree.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "fabric/topology/topology.h"
#include "mad/wire/sa_records.h"
#include "scenarios/invariants/outside/evidence.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

class SubnetManagers;

class GroupModel {
 public:
  // All must outlive it.
  GroupModel(const Evidence& evidence, const SubnetManagers& sms, Verdicts& verdicts)
      : evidence_(evidence),
        world_(evidence.world),
        sms_(sms),
        join_states_(verdicts, "sa_join_states"),
        join_partitions_(verdicts, "sa_join_partitions"),
        reports_ends_(verdicts, "sa_reports_group_ends"),
        reaches_members_(verdicts, "multicast_reaches_members") {}

  void OnEvent(const mad::Event& event);
  void OnRefusal(NodeId sender, const mad::MadSent& refused);
  // An SA answers, and sends its notices, in the step that brings the request.
  void EndStep();

  // Once the subnet of `master` has converged: whether its groups' members reach each other.
  void JudgeConverged(fabric::PortRef master);

 private:
  struct Group {
    bool has_full_member() const;

    Lid mlid;
    PKey p_key;
    std::map<Guid, uint8_t> join_states;  // By port.
  };
  // One SM's time as master.
  struct Term {
    std::map<Gid, Group> groups;
    std::map<Guid, Lid> subscribers;  // To every notice.
    std::set<Tid> reports;            // As far as the SA sends them all at once.
    bool is_unknown = false;          // A request was handled out of our sight.
  };

  void OnRequest(const mad::Event& event, const mad::MadReceived& received);
  void OnSent(const mad::Event& event, const mad::MadSent& sent);
  void OnJoined(const mad::Event& event, Term& term, const mad::McMemberRecord& granted);
  void OnLeft(const mad::Event& event, Term& term, const mad::McMemberRecord& left);
  void OnSubscription(Term& term, fabric::PortRef sm_port);
  void ForgetAbsentPorts(fabric::PortRef sm_port, Term& term) const;
  std::string WhoIsNotReached(const Gid& mgid, const Group& group) const;
  std::optional<fabric::PortRef> ActivePort(Guid guid) const;

  const Evidence& evidence_;
  const World& world_;
  const SubnetManagers& sms_;
  Rule join_states_;
  Rule join_partitions_;
  Rule reports_ends_;
  Rule reaches_members_;
  std::map<fabric::PortRef, Term> terms_;

  // Of this step.
  std::optional<mad::MadReceived> request_;
  std::set<Lid> told_of_end_;
};

}  // namespace weft::scenarios
