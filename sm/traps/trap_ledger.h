// Counts the traps that keep coming, so that the SM can tell news from a storm.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "mad/env.h"
#include "mad/wire/common_attributes.h"
#include "sm/subnet.h"

namespace weft::sm {

// Whether that is the number of trap 129, 130 or 131.
bool ReportsLinkErrors(uint16_t number);

// A port whose link keeps reporting errors: traps 129 to 131.
struct Babbler {
  Guid node;
  PortNumber port = 0;
  bool must_be_disabled = false;
};

class TrapLedger {
 public:
  // Says what the SM should do about one trap.
  struct Verdict {
    enum class Sweep : uint8_t { kNone, kSoon, kThrottled };

    Sweep sweep = Sweep::kNone;
    bool is_news = true;  // Subscribers should hear of it.
  };

  // `env` must outlive it. With `disables`, a link whose error traps do not end is to be disabled.
  TrapLedger(mad::Env& env, bool disables) : env_(env), disables_(disables) {}

  void set_disables_links(bool disables) { disables_ = disables; }

  // Counts and logs a trap. `subnet` may be null.
  Verdict Note(const mad::Notice& notice, const Subnet* subnet);

  // Returns the unhealthy ports whose traps still come. One that must be disabled is returned only
  // once, so that its count starts afresh when an operator enables it.
  std::vector<Babbler> TakeBabblers();
  // Whether a port that was unhealthy has fallen silent since then.
  bool has_recovered_ports() const;

 private:
  using Key = std::tuple<Lid, uint16_t, PortNumber>;  // Issuer, trap number, port.
  // The repeats of one trap, with no long pause between them.
  struct Run {
    uint32_t count = 0;
    Time last;
    Guid node;                // Set once its port is unhealthy.
    bool is_relapse = false;  // An earlier run of this trap made the port unhealthy too.
  };

  bool HasEnded(const Run& run) const;
  Verdict::Sweep JudgeLinkErrors(const Key& key, Run& run, const Subnet* subnet);

  mad::Env& env_;
  bool disables_;
  std::map<Key, Run> runs_;
  std::set<std::tuple<Guid, uint16_t, PortNumber>> ever_unhealthy_;  // Node, trap number, port.
};

}  // namespace weft::sm
