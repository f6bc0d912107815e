// The subscriptions that one SA must hold, its answers about them, and who must get which notice.
// Once they have been changed or alive while the subnet was upset, all are in doubt.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mad/wire/common_attributes.h"
#include "scenarios/invariants/outside/sa/model_answer.h"

namespace weft::scenarios::reference {

struct ModelReport {
  Lid to;
  mad::Notice notice;
  Duration timeout{};
};

class SubscriptionBook {
 public:
  // As in ServiceBook.
  void OnSettled(const SettledSubnet& subnet, const std::set<Guid>& left, bool is_exact);
  void Doubt() { is_in_doubt_ = true; }
  bool is_in_doubt() const { return is_in_doubt_; }
  bool empty() const { return by_port_.empty(); }

  ModelAnswer Set(const Question& question) const;
  ModelAnswer Find(const Question& question) const;
  // Takes a Set that the SA has granted.
  void Apply(const Question& question);

  // One for each subscription that asks for `notice`, of each port that `may_hear` of it.
  std::vector<ModelReport> ReportsOf(const SettledSubnet& subnet, const mad::Notice& notice,
                                     absl::FunctionRef<bool(fabric::PortRef)> may_hear) const;

 private:
  struct Subscription {
    mad::InformInfo filter;
    Qpn qpn;
    bool is_trusted = false;
  };

  // The position of the one that `question` names among the asker's, or else their number.
  size_t PositionOf(const Question& question) const;
  size_t CountOf(const Question& question) const;

  std::map<Guid, std::vector<Subscription>> by_port_;
  bool is_in_doubt_ = false;
};

// Traps 64 to 67, which the SM itself issues.
mad::Notice NoticeAbout(const SettledSubnet& subnet, uint16_t trap, const Gid& gid);

}  // namespace weft::scenarios::reference
