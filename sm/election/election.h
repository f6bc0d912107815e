// The other SMs of a subnet, and which SM should be master.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mad/wire/smp_attributes.h"
#include "sm/smp/smp_window.h"
#include "sm/subnet.h"
#include "sm/traps/sm_control.h"

namespace weft::sm {

// Another port that has IsSM set. It outlives the picture that it was found in.
struct PeerSm {
  mad::SmState state() const { return info.Get(mad::kSmInfo.sm_state); }

  Guid guid;
  Lid lid;
  DirectedPath path;
  std::string name;  // For the log.
  mad::SmInfo info;  // Its last answer; all zero, and so "not active", if it gave none.
  // Its answer showed another SM_Key, or hid it. Neither SM would obey the other's HANDOVER.
  bool has_other_key = false;
  // Its port protects its M_Key, so an SM_Key of 0 in its answer is one that we may not know.
  bool may_hide_key = false;
};

// The ports that have IsSM. A dry run does not set it, so there even our own port may have a peer.
std::vector<PeerSm> FindPeerSms(const Subnet& subnet, bool is_dry_run = false);

// Whether `a` has the higher priority or, at equal priorities, the lower GUID.
bool Outranks(const mad::SmInfo& a, const mad::SmInfo& b);

// The SM that `self` should give way to, or null. A master gives way to the best SM that outranks
// it and is ready to take over. Anyone else gives way to a master, or else to any better SM.
// Everyone gives way to a master with another SM_Key, since that one will never give way to us; the
// caller then becomes standby and sends no HANDOVER.
const PeerSm* FindSuperior(const mad::SmInfo& self, const std::vector<PeerSm>& peers);

// Returns the best of the peers that say that they are master, or null.
const PeerSm* FindMaster(const std::vector<PeerSm>& peers);

// Asks each of `peers`, which must outlive the job, for its SMInfo.
std::unique_ptr<Job> MakeSurvey(SmpWindow& smps, uint64_t sm_key, std::vector<PeerSm>& peers);

// Sends one Set(SMInfo). `result` must outlive the job.
std::unique_ptr<Job> MakeSmControl(SmpWindow& smps, const PeerSm& peer, SmControl control,
                                   const mad::SmInfo& self, absl::Status& result);

}  // namespace weft::sm
