// A full sweep of our SM reads each node once, an incremental one only those near a link that has
// changed, and what the SM then says of the subnet's size is true.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "scenarios/invariants/internals/troubles.h"
#include "scenarios/invariants/outside/subnet.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

class Discoveries {
 public:
  // All must outlive it.
  Discoveries(const Evidence& evidence, const Troubles& troubles, Verdicts& verdicts)
      : evidence_(evidence),
        troubles_(troubles),
        reads_(verdicts, "internal_sm_reads_what_is_due"),
        log_(verdicts, "internal_sm_logs_truly") {}

  void OnEvent(const mad::Event& event);
  void OnSmpAnswer(const mad::Event& event, const mad::MadReceived& answer) {
    if (answer.mad.attribute_id() == mad::NodeDescription::kId) {
      ++sweeps_[{event.node, answer.port}].descriptions;
    } else if (answer.mad.attribute_id() == mad::MulticastForwardingTable::kId) {
      multicast_sets_.erase({event.node, answer.mad.tid()});
    }
  }

 private:
  struct Sweep {
    Time start, start_before;
    uint64_t orders_given = 0;
    bool is_for_trap = false;
    bool follows_clean_sweep = false;  // That one met no fault, and had the same orders.
    bool has_brought_subnet_up = false;
    size_t descriptions = 0;
    size_t nodes = 0, nodes_before = 0;  // Of the subnet, if it stood still during the discovery.
  };

  void OnPhase(const mad::Event& event, const mad::StateChanged& change);
  void JudgeReads(const mad::Event& event, fabric::PortRef port, Sweep& sweep);
  bool MustBeIncremental(fabric::PortRef port, const Sweep& sweep) const;
  size_t MostNewReads(const Part& part, const Sweep& sweep) const;
  void JudgeLine(const mad::Event& event, const mad::Logged& line);

  const Evidence& evidence_;
  const Troubles& troubles_;
  Rule reads_;
  Rule log_;
  std::map<fabric::PortRef, Sweep> sweeps_;
  std::map<NodeId, Time> last_changes_;  // Of a link, or the last trap.
  // Only these Sets are sent between sweeps, and a sweep does not wait for their answers.
  std::set<std::pair<NodeId, Tid>> multicast_sets_;
  std::optional<Time> last_abandoned_set_;
  bool has_other_traps_ = false;  // Than 128.
};

}  // namespace weft::scenarios
