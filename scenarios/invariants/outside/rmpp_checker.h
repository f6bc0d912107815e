// An RMPP transfer ends once: a receiver that has acknowledged the last segment does not time out.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "scenarios/invariants/excuses.h"
#include "scenarios/invariants/verdicts.h"

namespace weft::scenarios {

class RmppChecker {
 public:
  RmppChecker(const Excuses& excuses, Verdicts& verdicts)
      : excuses_(excuses), ends_once_(verdicts, "rmpp_ends_once") {}

  void OnEvent(const mad::Event& event);

 private:
  // The receiving port, the TID, and the method less the bit in which its replies differ.
  using Key = std::tuple<NodeId, PortNumber, Tid, uint8_t>;
  static Key KeyOf(NodeId node, PortNumber port, const mad::Mad& mad) {
    return {node, port, mad.tid(), static_cast<uint8_t>(mad.method()) & ~UMAD_METHOD_RESP_MASK};
  }

  struct Transfer {
    uint32_t last_segment = 0;
    bool is_complete = false;
  };

  const Excuses& excuses_;
  Rule ends_once_;
  std::map<Key, Transfer> transfers_;  // Those whose first or last segment has come.
  std::deque<std::pair<Time, Key>> by_age_;
};

}  // namespace weft::scenarios
