#include "sm/write/port_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sm/plan/port_settings.h"
#include "sm/smp/port_job.h"
#include "sm/write/link_reset.h"

namespace weft::sm {
namespace {

using mad::kPortInfo;
using mad::PortState;

// Visits a list of ports, and writes those that need it.
class PortWriter : public PortJob {
 protected:
  explicit PortWriter(const SweepContext& context)
      : PortJob(context, SelectPorts(context.subnet, [](PortRef) { return true; })) {}

  // Whether the port's state is ours to move. That of a base port 0 is not.
  bool HasState(PortRef ref) const {
    return ref.port == 0 ? subnet().node(ref.node).switch_info.Get(mad::kSwitchInfo.enhanced_port0)
                         : subnet().port(ref).peer.has_value();
  }

  mad::PortInfo Wanted(PortRef ref, PortState state) const {
    return WantedPortInfo(subnet(), ref, context().options).Set(kPortInfo.port_state, state);
  }

  bool NeedsSettings(PortRef ref) const {
    const Port& port = subnet().port(ref);
    if (ref.port != 0 && (!port.peer || port.state() == PortState::kDown)) return false;
    if (subnet().IsEndPort(ref) && !port.configured_by_us) return true;
    const mad::PortInfo wanted = Wanted(ref, PortState::kNoChange);
    return !Satisfies(subnet(), ref, port.info, wanted) || !HasTuning(port.info, wanted);
  }

  void Write(PortRef ref, PortState state) {
    context().smps.Set(subnet().PathTo(ref), subnet().PortInfoModifier(ref), Wanted(ref, state),
                       [this, ref, state](const auto& answer) {
                         const absl::Status status = Accept(ref, state, answer);
                         if (status.ok()) return;
                         if (state == PortState::kNoChange) {
                           context().Fail(ref, "Set(PortInfo)", status);
                         } else {
                           ReadBack(ref, state, status);
                         }
                       });
  }

 private:
  absl::Status Accept(PortRef ref, PortState state, const absl::StatusOr<mad::PortInfo>& answer) {
    if (!answer.ok()) return answer.status();
    // A port that keeps its own subnet timeout, as ibsim's do, works all the same.
    const mad::PortInfo wanted =
        Wanted(ref, state).Set(kPortInfo.subnet_timeout, answer->Get(kPortInfo.subnet_timeout));
    if (!Satisfies(subnet(), ref, *answer, wanted)) {
      return absl::DataLossError("it was not taken");
    }
    if (subnet().port(ref).peer && answer->Get(kPortInfo.port_state) < subnet().port(ref).state()) {
      return absl::AbortedError("its link changed during the sweep");
    }
    subnet().port(ref).info = *answer;
    subnet().port(ref).configured_by_us = true;
    if (subnet().IsEndPort(ref)) {
      context().smps.UseKey(subnet().PathTo(ref), context().options.m_key);
    }
    return absl::OkStatus();
  }

  // A port refuses to enter the state that it is in. So if the first answer is lost the retry is
  // refused, and so is our Set if traffic has already taken the port from Armed to Active.
  void ReadBack(PortRef ref, PortState state, const absl::Status& failure) {
    context().smps.Get<mad::PortInfo>(
        subnet().PathTo(ref), subnet().PortInfoModifier(ref),
        [this, ref, state, failure](const auto& answer) {
          if (Accept(ref, state, answer).ok()) return;
          const bool is_arming = state == PortState::kArmed;
          if (is_arming && answer.ok() && absl::IsFailedPrecondition(failure) &&
              !Satisfies(subnet(), ref, subnet().port(ref).info,
                         Wanted(ref, PortState::kNoChange))) {
            ConfigureThenArm(ref);
            return;
          }
          context().Fail(ref, absl::StrCat("Set(PortInfo) to ", is_arming ? "Armed" : "Active"),
                         failure);
        });
  }

  // For a device that will not take its settings and a new state in one Set.
  void ConfigureThenArm(PortRef ref) {
    context().smps.Set(subnet().PathTo(ref), subnet().PortInfoModifier(ref),
                       Wanted(ref, PortState::kNoChange), [this, ref](const auto& answer) {
                         const absl::Status status = Accept(ref, PortState::kNoChange, answer);
                         if (status.ok()) {
                           Write(ref, PortState::kArmed);
                         } else {
                           context().Fail(ref, "Set(PortInfo)", status);
                         }
                       });
  }
};

class SwitchAddressWriter final : public PortWriter {
 public:
  explicit SwitchAddressWriter(const SweepContext& context) : PortWriter(context) {}

 private:
  void Visit(PortRef ref) override {
    if (ref.port == 0 && NeedsSettings(ref)) Write(ref, PortState::kNoChange);
  }
};

class PortArmer final : public PortWriter {
 public:
  PortArmer(const SweepContext& context, std::vector<NodeIndex> unwatched)
      : PortWriter(context), unwatched_(std::move(unwatched)) {}

 private:
  void Visit(PortRef ref) override {
    const Port& port = subnet().port(ref);
    if (HasState(ref) && port.state() == PortState::kInit) {
      Write(ref, PortState::kArmed);
    } else if (ref.port != 0 && NeedsSettings(ref)) {
      Write(ref, PortState::kNoChange);
    } else if (ref.port != 0 && std::ranges::binary_search(unwatched_, ref.node)) {
      CheckUnchanged(ref);
    }
  }

  void CheckUnchanged(PortRef ref) {
    context().smps.Get<mad::PortInfo>(
        subnet().PathTo(ref), subnet().PortInfoModifier(ref), [this, ref](const auto& now) {
          if (!now.ok()) {
            context().Fail(ref, "Get(PortInfo)", now.status());
          } else if (now->Get(kPortInfo.port_state) != subnet().port(ref).state()) {
            context().faults.Add(absl::StrCat(subnet().Describe(ref), " changed during the sweep"));
          }
        });
  }

  const std::vector<NodeIndex> unwatched_;
};

class PortActivator final : public PortWriter {
 public:
  explicit PortActivator(const SweepContext& context) : PortWriter(context) {}

 private:
  void Visit(PortRef ref) override {
    const Port& port = subnet().port(ref);
    if (!HasState(ref) || port.state() != PortState::kArmed || port.hold_in_armed) return;
    const Port& peer = subnet().port(port.peer.value_or(ref));
    if (peer.state() < PortState::kArmed || peer.hold_in_armed) return;
    Write(ref, PortState::kActive);
  }
};

}  // namespace

std::unique_ptr<Job> MakeSwitchAddressWriter(const SweepContext& context) {
  return std::make_unique<SwitchAddressWriter>(context);
}

std::unique_ptr<Job> MakePortArmer(const SweepContext& context, std::vector<NodeIndex> unwatched) {
  return ResetLinksBefore(context, std::make_unique<PortArmer>(context, std::move(unwatched)));
}

std::unique_ptr<Job> MakePortActivator(const SweepContext& context) {
  return std::make_unique<PortActivator>(context);
}

}  // namespace weft::sm
