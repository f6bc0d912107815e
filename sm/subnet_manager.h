// The Subnet Manager, with its SA, on one port.
//
// It emits StateChanged for kSm (the names of State) and for kSweep: "IDLE" between sweeps, "LIGHT"
// in a light sweep, and "DISCOVER", "ELECT", "ROUTE", "ARM" and "ACTIVATE" in a heavy one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/env.h"
#include "mad/transport.h"
#include "sm/config/options.h"

namespace weft::sm {

class Subnet;

enum class State : uint8_t { kDiscovering, kStandby, kMaster, kStopped };

// "DISCOVERING", "STANDBY", "MASTER" or "STOPPED".
absl::string_view StateName(State state);

// What the last heavy sweep found and did.
struct Summary {
  size_t switches = 0;
  size_t hosts = 0;            // Channel adapters.
  size_t links = 0;            // Cables.
  uint64_t requests = 0;       // SMPs since the start, not counting retries.
  bool subnet_up = false;      // Every port that is there is configured, Active and routed.
  std::string routing;         // The engine that was used.
  std::string routing_reason;  // Why, if the engine had a choice.
  bool deadlock_free = false;  // Whether it promises that its routes have no credit loop.
  int lanes = 0;               // The data VLs that its routes need.
  std::string problem;         // Why the subnet is not up. Empty after a dry run that met no fault.
  // It leaves the subnet as it is, because its options allow nothing else.
  bool holds_back = false;
  bool settled = false;  // False while the SM is about to try again, ahead of its interval.
};

// Destroying it without Stop() is a crash: it sends nothing, emits nothing and leaks nothing.
class SubnetManager {
 public:
  // Runs after each heavy sweep, also one that ends in standby. It may call Stop() or SweepNow(),
  // but must not destroy the SM. To run once, stop at the first summary that is `settled`.
  using SweepCallback = absl::AnyInvocable<void(const Summary&)>;

  // The first sweep starts from a timer that is due at once. `env` and `transport` must outlive
  // the SM. INVALID_ARGUMENT for bad options; ALREADY_EXISTS if the port has an SM.
  static absl::StatusOr<std::unique_ptr<SubnetManager>> Create(mad::Env& env,
                                                               mad::Transport& transport,
                                                               Options options,
                                                               SweepCallback on_sweep = nullptr);
  virtual ~SubnetManager() = default;

  // As SIGHUP: a heavy sweep, at once or after the one that is running. A standby ignores it.
  virtual void SweepNow() = 0;

  // As SIGINT. On return the state is kStopped, no MAD or timer is outstanding, the port is free
  // for another SM, and nothing more will be sent. It may be called again.
  virtual void Stop() = 0;

  virtual State state() const = 0;
  virtual Summary summary() const = 0;

  // The picture that the SA answers from, or that a dry run made; null if there is none. It is
  // valid until control returns to the event loop.
  virtual const Subnet* subnet() const = 0;
};

}  // namespace weft::sm
