// The Subnet Manager, with its SA, on one port.
//
// It emits StateChanged for kSm (the names of State) and for kSweep: "IDLE" between sweeps, "LIGHT"
// in a light sweep, and in a heavy one the phases that docs/sm.md lists, from "DISCOVER" on.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mad/env.h"
#include "mad/transport.h"
#include "sm/config/options.h"
#include "sm/sweep/summary.h"

namespace weft::sm {

class Subnet;

enum class State : uint8_t {
  kDiscovering,
  kStandby,
  kMaster,
  // It takes no part in elections, because it was disabled or because it would have to replace
  // settings that it may not.
  kNotActive,
  kStopped,
};

// "DISCOVERING", "STANDBY", "MASTER", "NOT_ACTIVE" or "STOPPED".
absl::string_view StateName(State state);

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

  // A heavy sweep, at once or after the one that is running. A standby ignores it.
  virtual void SweepNow() = 0;

  // As SIGHUP: takes new options, at once or when the running heavy sweep ends, and then sweeps. If
  // they are not valid, or would begin or end a dry run, it returns an error and changes nothing.
  virtual absl::Status Reload(Options options) = 0;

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
