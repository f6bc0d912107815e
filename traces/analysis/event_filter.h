// Chooses events by node, connection, type and time.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mad/data_packet.h"
#include "mad/match.h"

namespace weft::traces {

// As a user writes it. What is empty lets all pass.
struct FilterText {
  bool empty() const {
    return nodes.empty() && connection.empty() && types.empty() && match.empty() && from.empty() &&
           until.empty();
  }

  std::vector<std::string> nodes;
  std::string connection;          // An ID's name, or a comm ID.
  std::vector<std::string> types;  // Of MADs, or: state, event, fault, timer, log, statement.
  std::vector<std::string> match;  // A scenario's MATCH, word by word.
  std::string from;                // Durations since the start.
  std::string until;
};

// As a sink it learns which comm IDs and QPs make up the connection, so give it the whole run
// first.
class EventFilter final : public mad::EventSink {
 public:
  static absl::StatusOr<EventFilter> Parse(const FilterText& text,
                                           const std::vector<std::string>& node_names);

  void OnEvent(const mad::Event& event) override;
  // INVALID_ARGUMENT if the run has no such connection.
  absl::Status CheckConnection() const;

  // Call it for each event in order: a MAD's arrival, loss or fault passes if its sending did.
  bool Passes(const mad::Event& event);
  // A data packet has no type, and belongs to no connection.
  bool Passes(const mad::DataPacket& packet) const;

 private:
  bool HasConnection(const mad::Event& event) const;
  bool HasType(const mad::Event& event) const;

  std::set<NodeId> nodes_;
  std::string connection_;
  std::set<uint64_t> comm_ids_;  // Of both its ends.
  std::map<std::pair<NodeId, uint64_t>, std::set<uint64_t>> comm_ids_of_qps_;
  std::vector<mad::Match> matches_;
  std::set<std::string> kinds_;
  Time from_;
  Time until_ = Time::max();
  std::set<mad::EventId> passed_mads_;
};

}  // namespace weft::traces
