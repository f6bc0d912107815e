// Events as lines for people, with nodes and IDs called by their names. All of its text is safe
// for a terminal.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "mad/describe.h"
#include "mad/events.h"
#include "traces/recent_mads.h"

namespace weft::traces {

// As a sink it only learns: the names of subjects, which are otherwise shown by number, how often
// each QPN has been used, and the recent MADs that faults and losses refer to.
class EventFormatter final : public mad::EventSink {
 public:
  // `node_names` is indexed by NodeId.
  explicit EventFormatter(std::vector<std::string> node_names);

  void OnEvent(const mad::Event& event) override;

  // "0.002131s host2 > host1 REP local_comm_id=0x1c2a0001 remote_comm_id=0x77e10001".
  std::string Line(const mad::Event& event, mad::Detail detail = mad::Detail::kBrief) const;

  // The parts of a line after its time: "host2 > host1", and "REP local_comm_id=...".
  std::string Where(const mad::Event& event) const;
  std::string What(const mad::Event& event, mad::Detail detail = mad::Detail::kBrief) const;

  std::string NodeName(NodeId node) const;
  std::string SubjectName(NodeId node, mad::Subject subject, uint64_t number) const;

  const RecentMads& recent_mads() const { return recent_; }

 private:
  class Describer;

  std::vector<std::string> node_names_;
  std::map<std::tuple<NodeId, mad::Subject, uint64_t>, std::string> subject_names_;
  // The events at which a QP of that number was created or reset.
  absl::flat_hash_map<std::pair<NodeId, uint64_t>, absl::InlinedVector<mad::EventId, 1>> qp_births_;
  RecentMads recent_;
};

}  // namespace weft::traces
