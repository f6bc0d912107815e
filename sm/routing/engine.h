// Unicast routing: a graph in, forwarding tables out. An engine sends no MAD and keeps no state.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mad/ids.h"

namespace weft::sm::routing {

// An index into Graph::switches.
using SwitchIndex = uint32_t;

// One direction of a cable between two different switches.
struct Link {
  PortNumber port = 0;
  SwitchIndex peer = 0;
  PortNumber peer_port = 0;
};

// A LID that a switch delivers: its own, on port 0, or that of a host.
struct Destination {
  Lid lid;
  PortNumber port = 0;
  Guid port_guid;
};

struct Switch {
  Guid guid;
  std::vector<Link> links;                // In the order of their ports.
  std::vector<Destination> destinations;  // The same.

  // The table that it has now, by LID: a hint, so that routes that still work can stay. It may be
  // empty or short, and may name any port.
  absl::Span<const PortNumber> previous_table;
};

// It need not be connected.
struct Graph {
  std::vector<Switch> switches;
  Lid top_lid;  // No destination's LID is higher.
};

struct Routes {
  // By switch, then by LID up to Graph::top_lid: the output port, or mad::kNoRoute.
  std::vector<std::vector<PortNumber>> tables;
  std::string engine;  // The one that made them, which an engine that delegates leaves as it is.
  int lanes = 1;       // The data VLs that they need.
};

class Engine {
 public:
  virtual ~Engine() = default;

  // The same graph gives the same routes. An error says why this engine cannot route it.
  virtual absl::StatusOr<Routes> Route(const Graph& graph) const = 0;
};

std::vector<std::string> EngineNames();

// INVALID_ARGUMENT for an unknown name, with the nearest known one.
absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(absl::string_view name);

}  // namespace weft::sm::routing
