// Something that goes wrong with MADs, or with the data of QPs, as they are sent.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "fabric/topology/topology.h"
#include "mad/events.h"
#include "mad/match.h"
#include "mad/support/strong_int.h"
#include "mad/support/time.h"

namespace weft::fabric {

using FaultId = StrongInt<struct FaultIdTag, uint32_t, Radix::kDecimal>;

struct Fault {
  using Kind = mad::MadFaulted::Kind;
  // A fault on data or on ACKs and NAKs heeds only the two nodes of its match, and cannot rewrite.
  enum class Target : uint8_t { kMad, kData, kAck };
  static constexpr uint32_t kCertain = 1'000'000;

  Kind kind = Kind::kDropped;
  Target target = Target::kMad;
  mad::Match match;                   // Sees each MAD as it was sent, before any rewrite.
  uint64_t skip = 0;                  // Matches to let pass first.
  std::optional<uint64_t> count = 1;  // How often it fires; nothing means without end.
  // The chance that a match fires it, drawn from a stream of the run's seed that is its own.
  uint32_t chance_per_million = kCertain;
  // For kDropped: the sender's call fails instead, so that no record or other fault sees the MAD.
  bool refuses = false;
  // For kDropped: it acts on what leaves by this port, whoever sent it. The packet is corrupted on
  // the cable, and the port at the other end counts and discards it.
  std::optional<PortRef> link;
  Duration delay{};                       // For kDelayed.
  std::vector<mad::FieldValue> rewrites;  // For kRewritten.
};

using RefusalWatcher = std::function<void(NodeId sender, const mad::MadSent& refused)>;
using LossWatcher = std::function<void(NodeId sender, const mad::MadSent& lost)>;
using DataWatcher =
    std::function<void(Fault::Target target, NodeId sender, std::optional<NodeId> destination)>;

}  // namespace weft::fabric
