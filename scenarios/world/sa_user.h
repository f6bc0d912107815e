// What asks the SA for a scenario's `join`, `leave`, `subscribe` and `query`, through our own
// SaClient, as an application on that port would. The outcome of each request is a line of the
// node's log.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/sa_client.h"

namespace weft::scenarios {

class SaUser {
 public:
  using OnOutcome = std::function<void(const absl::StatusOr<mad::Message>&)>;

  // `env` and `transport` must outlive the result.
  static absl::StatusOr<std::unique_ptr<SaUser>> Create(mad::Env& env, mad::Transport& transport);

  // Any request of the SA's class. As IPoIB does, it repeats the joins that have been granted, and
  // not taken back, whenever the port is told to register again.
  void Ask(const mad::Mad& request, OnOutcome on_outcome = nullptr);
  // Whether the next request is sent at once.
  bool has_room() const { return queries_.size() < mad::SaClient::kWindow; }

  // From now on it answers and logs the SA's Reports. ALREADY_EXISTS if another program does.
  absl::Status TakeReports();

  // The MLID that this port was last given for the group, even if it has left since.
  std::optional<Lid> MlidOf(const Gid& mgid) const;
  // The groups that this port is in under that MLID, as far as it knows.
  std::vector<Gid> GroupsWith(Lid mlid) const;
  // Whether a join or leave awaits its answer, or is about to be repeated.
  bool is_changing_groups() const { return pending_changes_ > 0 || rejoin_.pending(); }

 private:
  struct Membership {
    mad::Mad join;  // With all the bits of the join state that the port holds.
    Lid mlid;
  };

  SaUser(mad::Env& env, mad::Transport& transport, std::unique_ptr<mad::SaClient> client);

  void OnAnswer(const mad::Mad& request, const absl::StatusOr<mad::Message>& answer);
  void NoteJoin(mad::Mad request, const mad::McMemberRecord& granted);
  void NoteLeave(const mad::McMemberRecord& left);
  void JoinAgain();
  void OnReport(const mad::Message& report);

  mad::Env& env_;
  mad::Transport& transport_;
  std::unique_ptr<mad::SaClient> client_;
  std::unique_ptr<mad::Agent> report_agent_;
  std::list<Handle> queries_;
  int pending_changes_ = 0;
  std::map<Gid, Membership> memberships_;
  Handle port_watch_;
  mad::Timer rejoin_;
};

}  // namespace weft::scenarios
