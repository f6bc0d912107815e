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
#include "mad/support/handle.h"

namespace weft::sm::routing {

// An index into Graph::switches.
using SwitchIndex = uint32_t;

// One direction of a cable between two different switches.
struct Link {
  PortNumber port = 0;
  SwitchIndex peer = 0;
  PortNumber peer_port = 0;
  uint32_t mbps = 0;  // Its data rate. A link with 0 counts as one of the fastest.
};

// A LID that a switch delivers: its own, on port 0, or that of a host. With LMC, a port has
// several.
struct Destination {
  Lid lid;
  PortNumber port = 0;
  Guid port_guid;
  // False for a host that `cn_guid_file` leaves out. It needs routes, but they need no balancing.
  bool is_compute_node = true;
};

struct Switch {
  Guid guid;
  std::vector<Link> links;                // In the order of their ports.
  std::vector<Destination> destinations;  // The same, and then by LID.

  // The table that it has now, by LID: a hint, so that routes that still work can stay. It may be
  // empty or short, and may name any port.
  absl::Span<const PortNumber> previous_table;
};

// It need not be connected. The SM lists the switches in the order of their GUIDs.
struct Graph {
  std::vector<Switch> switches;
  Lid top_lid;    // No destination's LID is higher.
  int lanes = 1;  // The data VLs that every link has.
  // Whether the previous tables were made for a smaller fabric. Any route may then move, and the
  // built-in engines start afresh.
  bool has_new_cables = false;
  // Whether a cable has become slower since the previous tables. Routes may then move off it.
  bool has_slower_cables = false;
};

// By switch: the ports that may lead to its parent in a multicast tree. They form no circle, and in
// each connected part of the graph exactly one switch has none.
using Uplinks = std::vector<std::vector<PortNumber>>;

struct Routes {
  // By switch, then by LID up to Graph::top_lid: the output port, or mad::kNoRoute.
  std::vector<std::vector<PortNumber>> tables;
  std::string engine;          // The one that made them; never "auto".
  std::string reason;          // Why that one, if there was a choice.
  bool deadlock_free = false;  // A promise that no lane has a credit loop.
  int lanes = 1;               // The data VLs that they need.
  // With several lanes: the lane of all routes between two switches and their hosts, by one switch
  // and then the other. It is the same in both directions, since a connection has one SL.
  std::vector<std::vector<uint8_t>> pair_lanes;
  // By lane. `deadlock_free` covers all multicast trees in which each switch takes one of its
  // uplinks. If this is empty, the SM takes the uplinks of up/down routing.
  std::vector<Uplinks> multicast_uplinks;
};

struct Settings {
  std::vector<Guid> root_guids;  // The top switches for updn and ftree, which else find their own.
  std::string lfts_file;         // The dump of tables that `file` loads.
};

class Engine {
 public:
  virtual ~Engine() = default;

  // The same graph gives the same routes. An error says why this engine cannot route it.
  virtual absl::StatusOr<Routes> Route(const Graph& graph) const = 0;
};

// Makes an engine of one's own known as `name`, to the scenarios of the whole process, while the
// Handle lives. It must outlive the SMs that use it. ALREADY_EXISTS if the name is taken.
absl::StatusOr<Handle> AddEngine(const std::string& name, const Engine& engine);

std::vector<std::string> EngineNames();

// `names` lists engines to try in turn, with commas. The last resort is `auto`, unless the list
// holds "no_fallback". INVALID_ARGUMENT for an unknown name, with the nearest known one, or a bad
// file.
absl::StatusOr<std::unique_ptr<Engine>> MakeEngine(absl::string_view names,
                                                   const Settings& settings = {});

}  // namespace weft::sm::routing
