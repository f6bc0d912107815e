// The SMPs that come to an SM unasked: traps, and other SMs' SMInfo. It also holds the SM's two
// registrations, so destroying it is what stops all intake.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "mad/agent.h"
#include "mad/env.h"
#include "mad/transport.h"
#include "mad/wire/common_attributes.h"
#include "mad/wire/smp_attributes.h"
#include "sm/config/options.h"
#include "sm/traps/sm_control.h"

namespace weft::sm {

class SmpIntake {
 public:
  // None of these may destroy the SmpIntake.
  class Listener {
   public:
    virtual ~Listener() = default;

    virtual mad::SmInfo OwnSmInfo() const = 0;
    // By the time of this call the trap has been repressed.
    virtual void OnTrap(const mad::Notice& notice) = 0;
    // `control` may hold any value. Returning false refuses it.
    virtual bool OnSmControl(SmControl control, const mad::SmInfo& sender) = 0;
  };

  // With no `listener` it registers for nothing but responses. The arguments must outlive it.
  static absl::StatusOr<std::unique_ptr<SmpIntake>> Create(mad::Env& env, mad::Transport& transport,
                                                           const Options& options,
                                                           Listener* listener);

  mad::Agent& directed_agent() { return *directed_; }

  // Tells `master` that this port has IsSM, which makes it look at the SMs again.
  void SendTrap144(Lid master);

  const mad::PortStatus& port() const { return transport_.port(); }
  uint64_t answers() const { return answers_; }

 private:
  SmpIntake(mad::Transport& transport, const Options& options, Listener* listener)
      : transport_(transport), options_(options), listener_(listener) {}

  absl::StatusOr<std::unique_ptr<mad::Agent>> Register(mad::Env& env, mad::MgmtClass mgmt_class);
  void OnRequest(const mad::Message& request);
  void OnTrap(const mad::Message& trap);
  bool HasOurSmKey(const mad::Mad& control) const;
  void OnSmInfo(const mad::Message& request);
  void Transmit(const mad::Mad& smp, const mad::Address& to);

  mad::Transport& transport_;
  const Options& options_;
  Listener* const listener_;
  std::unique_ptr<mad::Agent> directed_;
  std::unique_ptr<mad::Agent> lid_routed_;
  uint64_t answers_ = 0;
  uint32_t traps_sent_ = 0;
};

}  // namespace weft::sm
