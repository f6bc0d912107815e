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

// The user's --ca and --port.
struct PortChoice {
  std::string ca;  // Empty for any.
  std::optional<PortNumber> number;
  PortUse use = PortUse::kConnections;
};

// A port as libibumad shows it.
struct LocalPort {
  // "mlx5_0 port 1", safe for a terminal.
  std::string name() const;

  std::string ca;
  mad::PortStatus status;
  bool is_disabled = false;  // By an administrator, as opposed to having no link.
};

// Of the `ports` that fit `choice`, the first that is Active, or else the first with a link, which
// is OpenSM's rule. NOT_FOUND or FAILED_PRECONDITION give the cause and the remedy.
absl::StatusOr<LocalPort> ChoosePort(absl::Span<const LocalPort> ports, const PortChoice& choice);

}  // namespace weft::umad
