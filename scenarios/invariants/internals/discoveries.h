// A full sweep of our SM reads each node once, an incremental one only those near a link that has
// changed, and what the SM then says of the subnet's size is true.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>

#include "scenarios/invariants/internals/troubles.h"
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
    }
  }

 private:
  struct Sweep {
    Time start;
    uint64_t orders_given = 0;
    bool is_for_trap = false;
    bool may_be_incremental = false;  // The sweep before it met no fault, and had the same orders.
    bool has_brought_subnet_up = false;
    size_t descriptions = 0;
    size_t nodes = 0, nodes_before = 0;  // Of the subnet, if it stood still during the discovery.
    // The nodes that have had a link change or sent a trap since it began, and in the time from the
    // one before.
    std::set<NodeId> changed, changed_before;
  };

  void NoteChange(NodeId node);
  void OnPhase(const mad::Event& event, const mad::StateChanged& change);
  void JudgeReads(const mad::Event& event, fabric::PortRef port, Sweep& sweep);
  void JudgeLine(const mad::Event& event, const mad::Logged& line);

  const Evidence& evidence_;
  const Troubles& troubles_;
  Rule reads_;
  Rule log_;
  std::map<fabric::PortRef, Sweep> sweeps_;
  bool has_other_traps_ = false;  // Than 128.
};

}  // namespace weft::scenarios
