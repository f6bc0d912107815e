// What the IDs on one port share of the SA: a client, and the port's multicast memberships.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "absl/status/statusor.h"
#include "mad/sa_client.h"

namespace weft::programs {

// A port is a member of a group for as long as one of its IDs is.
class SaPort {
 public:
  struct JoinRequest {
    Gid mgid;  // Zero for a new group.
    PKey p_key;
    QKey q_key;
    uint8_t join_state = 0;
    bool is_ipoib = false;  // It also asks for the broadcast group's MTU, rate and hop limit.
  };

  // Is given 0 and the group, or a negative errno. After a success it may come again, with
  // -ENETRESET, when the SA may have forgotten the port.
  using OnJoin = std::function<void(int status, const mad::McMemberRecord& group)>;

  // Both must outlive it.
  static absl::StatusOr<std::unique_ptr<SaPort>> Create(mad::Env& env, mad::Transport& transport);

  // It asks until the Handle is released, as Linux does within its caller's time limit.
  Handle QueryPath(const mad::PathRecord& wanted, uint64_t components,
                   mad::SaClient::Done<mad::PathRecord> done);

  // Releasing the Handle leaves the group. `on_join` never runs inside this call.
  Handle Join(const JoinRequest& request, OnJoin on_join);

  // From now on nothing is sent, since the node is losing power.
  void Abandon() { abandoned_ = true; }

 private:
  struct Member {
    OnJoin on_join;
    mad::Timer greeting;
  };

  struct Group {
    enum class State : uint8_t { kJoining, kJoined, kLost };

    JoinRequest request;
    State state = State::kJoining;
    mad::McMemberRecord record;
    std::list<Member> members;
    Handle query;
  };
  using GroupAt = std::list<Group>::iterator;

  SaPort(mad::Env& env, mad::Transport& transport) : env_(env), transport_(transport) {}

  void AskForBroadcastGroup(GroupAt group);
  void SendJoin(GroupAt group, mad::McMemberRecord broadcast);
  // Tells the members, and forgets the group if there are none.
  void Settle(GroupAt group, int status);
  void LeaveIfUnused(GroupAt group);
  void OnPortChange(mad::PortChange change);

  mad::Env& env_;
  mad::Transport& transport_;
  std::unique_ptr<mad::SaClient> path_client_;
  std::unique_ptr<mad::SaClient> group_client_;
  std::list<Group> groups_;
  std::list<Handle> leaves_;
  Handle port_watch_;
  bool abandoned_ = false;
};

// What Linux reports for an error of SaClient's, as a negative errno.
int SaStatusOf(const absl::Status& status);

}  // namespace weft::programs
