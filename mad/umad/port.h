// The Transport of a real port, InfiniBand or RoCE, through libibumad.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mad/transport.h"
#include "mad/umad/event_loop.h"
#include "mad/umad/port_choice.h"

namespace weft::umad {

// Records MadSent and MadReceived on its loop. The errors of Open, Register and ClaimIsSm give the
// cause and the remedy, ready for a user, and what the machine lacks is never INVALID_ARGUMENT.
class Port : public mad::Transport {
 public:
  // `loop` must outlive the Port.
  static absl::StatusOr<std::unique_ptr<Port>> Open(EventLoop& loop, const PortChoice& choice);
  static absl::StatusOr<std::unique_ptr<Port>> OpenChosen(EventLoop& loop,
                                                          const ChosenPort& chosen);

  // The adapter, as libibverbs also names it: "mlx5_0".
  virtual const std::string& ca_name() const = 0;
  // "mlx5_0 port 1", safe for a terminal.
  virtual std::string name() const = 0;
};

}  // namespace weft::umad
