// An open umad device: libibumad's calls in our types, and its errno values in a user's words.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "mad/transport.h"
#include "mad/umad/descriptor.h"
#include "mad/umad/port_choice.h"

namespace weft::umad {

using AgentId = StrongInt<struct AgentIdTag, uint32_t, Radix::kDecimal>;

// What the device hands up: a MAD from the wire, or the header of a send that has timed out.
struct Arrival {
  AgentId agent;
  bool timed_out = false;
  mad::Mad mad;
  mad::Address from;
};

// No call blocks.
class Device {
 public:
  static absl::StatusOr<std::unique_ptr<Device>> Open(const LocalPort& port);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const LocalPort& port() const { return port_; }  // As it was when it was opened.
  int fd() const;                                  // Readable when Receive has something.

  // The agent gets RMPP segments as they come. ALREADY_EXISTS if the kernel or another process
  // holds one of the methods.
  absl::StatusOr<AgentId> Register(const mad::Registration& registration);
  void Unregister(AgentId agent);

  // Transmits once. INVALID_ARGUMENT is the kernel's one answer to a busy TID, a bad address and a
  // bad directed route.
  absl::Status Send(AgentId agent, const mad::Mad& mad, const mad::Address& to, Duration timeout);

  // Nothing if nothing waits. An error means that the device is gone.
  absl::StatusOr<std::optional<Arrival>> Receive();

  // IsSM is set for as long as the result is open.
  absl::StatusOr<Descriptor> OpenIsSm() const;

 private:
  Device(LocalPort port, int id) : port_(std::move(port)), id_(id) {}

  const LocalPort port_;
  const int id_;
};

}  // namespace weft::umad
