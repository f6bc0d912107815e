// The Verbs of a real adapter, through libibverbs.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "mad/umad/event_loop.h"
#include "mad/verbs.h"

namespace weft::umad {

// Each work request gets a buffer and a registration of its own. That suits the few messages that
// prove a connection, and is no way to measure a link.
class Adapter : public mad::Verbs {
 public:
  // `loop` must outlive the Adapter. The error gives the cause and the remedy.
  static absl::StatusOr<std::unique_ptr<Adapter>> Open(EventLoop& loop, const std::string& ca_name);

  // As an ibv_mtu.
  virtual absl::StatusOr<uint8_t> ActiveMtu(PortNumber port) const = 0;
};

}  // namespace weft::umad
