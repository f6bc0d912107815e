// What a topology file says, in whichever form, before its statements are held against each other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "fabric/topology/topology.h"
#include "mad/support/text_file.h"

namespace weft::fabric {

// One end's account of a cable. Files list each cable from both ends.
struct DraftCable {
  int line = 0;
  PortNumber port = 0;
  std::string peer_id;
  PortNumber peer_port = 0;
  Guid peer_port_guid;
  std::optional<mad::LinkRate> rate;
  bool describes_peer = true;
};

struct DraftNode {
  int line = 0;
  std::string id;  // How the file's cables refer to it.
  NodeSpec spec;   // With no peers. GUIDs that the file does not give are 0.
  std::vector<DraftCable> cables;
};

using Draft = std::vector<DraftNode>;

// "S-0002c90200000054", as ibnetdiscover calls a node.
std::string IbnetdiscoverId(mad::NodeType type, Guid guid);

// Each of these checks a number that a file gives. The errors have no file or line.
absl::StatusOr<PortNumber> CheckedPort(std::optional<uint64_t> number);
absl::StatusOr<Lid> CheckedLid(std::optional<uint64_t> number);

// Joins the two ends of each cable, and makes up the GUIDs that are missing.
absl::StatusOr<Topology> Assemble(Draft draft, const TextFile& file);

}  // namespace weft::fabric
