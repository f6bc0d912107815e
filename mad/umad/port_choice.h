// Which of this machine's ports to use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mad/transport.h"

namespace weft::umad {

enum class PortUse : uint8_t {
  kSubnetManagement,  // An InfiniBand port with a link, in any logical state.
  kConnections,       // An Active port, InfiniBand or RoCE.
};

// The user's --ca, --port and --guid.
struct PortChoice {
  std::string ca;  // Empty for any.
  std::optional<PortNumber> number;
  PortUse use = PortUse::kConnections;
  Guid guid;  // Of the port; 0 for any.
};

// A port as libibumad shows it.
struct LocalPort {
  // "mlx5_0 port 1", safe for a terminal.
  std::string name() const;

  std::string ca;
  mad::PortStatus status;
  bool is_disabled = false;     // By an administrator, as opposed to having no link.
  bool is_sm_disabled = false;  // IsSMDisabled: it cannot send SMPs.
};

// A multi-plane adapter shows one port as two devices with the same GUID: one has only QP0, and the
// other, which has IsSMDisabled, has all the rest.
struct ChosenPort {
  LocalPort port;
  std::optional<LocalPort> smi;  // Where SMPs go, if not through `port`.
};

// Of the `ports` that fit `choice`, the first that is Active, or else the first with a link, which
// is OpenSM's rule. Either device of a pair stands for both. NOT_FOUND or FAILED_PRECONDITION give
// the cause and the remedy.
absl::StatusOr<ChosenPort> ChoosePort(absl::Span<const LocalPort> ports, const PortChoice& choice);

}  // namespace weft::umad
