// A scenario that is being made up from a seed, and the draws that its authors share.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fabric/topology/topology.h"
#include "scenarios/runner/plan.h"
#include "sim/random.h"

namespace weft::scenarios {

// C++ leaves open the order in which a call's arguments are worked out, so no call may hold two
// draws. A braced list is worked out in order, which is why InOrder and Draft::Add take one.
inline std::string InOrder(std::initializer_list<std::string> pieces) {
  return absl::StrJoin(pieces, "");
}

class Draft {
 public:
  // `topology` must have a cabled host.
  Draft(const fabric::Topology& topology, uint64_t seed);

  sim::Random& random() { return random_; }

  template <typename T>
  const T& OneOf(const std::vector<T>& choices) {
    return choices[random_.Below(choices.size())];
  }
  std::string OneOf(std::initializer_list<const char*> choices) {
    return choices.begin()[random_.Below(choices.size())];
  }
  // Returns `text` with a chance of one in `times`, and "" otherwise.
  std::string Maybe(uint64_t times, std::string text) {
    return random_.Chance(1, times) ? std::move(text) : "";
  }
  std::string NumberBetween(uint64_t low, uint64_t high) {
    return absl::StrCat(random_.Between(low, high));
  }
  // Draws from a cable's latency to past the CM's last retry. Each power of ten is as likely.
  Duration AnyTime();
  std::string AnyDuration() { return FormatDuration(AnyTime()); }

  // Races need actions that meet, so these favour a few hosts and what is next to them.
  const std::vector<std::string>& hosts() const { return hosts_; }
  const std::string& AnyHost() { return OneOf(hosts_); }
  Guid AnyHostPortGuid() { return OneOf(port_guids_); }
  bool hosts_have_two_ports() const { return hosts_have_two_ports_; }
  bool is_small() const { return is_small_; }
  // Mostly returns a host on which an SM was started.
  const std::string& AnySmHost();
  const std::string& NewSmHost() { return sm_hosts_.emplace_back(AnyHost()); }
  const std::string& NewSmSwitch() { return sm_hosts_.emplace_back(AnySwitch()); }
  // Returns a host if the fabric has no switch.
  const std::string& AnySwitch() { return switches_.empty() ? AnyHost() : OneOf(switches_); }
  const std::string& AnyNode();
  const std::string& AnyCable() { return OneOf(cables_); }

  // Options of `sm start` that the SMs of one subnet must agree on.
  std::string& subnet_settings() { return subnet_settings_; }

  // Adds one line, which is given in pieces.
  void Add(std::initializer_list<std::string> pieces);

  std::vector<std::string> TakeLines() { return std::exchange(lines_, {}); }

  // Lines that do not hold where they stand, such as a call on an ID that a reboot took, are left
  // out.
  absl::StatusOr<Plan> Finish(const std::string& file, const Plan& same_fabric) const;

 private:
  sim::Random random_;
  std::vector<std::string> hosts_;
  std::vector<Guid> port_guids_;
  bool hosts_have_two_ports_ = true;
  bool is_small_;
  std::vector<std::string> sm_hosts_;
  std::string subnet_settings_;
  std::vector<std::string> switches_;
  std::vector<std::string> cables_;
  std::vector<std::string> lines_;
};

// Kinds of line to choose from. Each seed uses a subset of its own, at rates of its own: a defect
// that needs one kind several times, or another kind never, stays hidden in an even mix.
class Repertoire {
 public:
  explicit Repertoire(sim::Random& random) : random_(random) {}

  // Puts this kind of line into the seed's subset, with a chance of `percent` in a hundred.
  void Offer(uint64_t percent, const std::function<void()>& add_line);
  // Does nothing if the subset is empty.
  void AddOne();

 private:
  sim::Random& random_;
  std::vector<std::function<void()>> choices_;  // Each as often as its weight.
};

}  // namespace weft::scenarios
