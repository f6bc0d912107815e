#include "sm/port_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sm/port_settings.h"

namespace weft::sm {
namespace {

using mad::kPortInfo;
using mad::PortState;

// Visits a list of ports, and writes those that need it.
class PortWriter : public Job {
 public:
  bool Advance() final {
    if (next_ == ports_.size()) return false;
    Visit(ports_[next_++]);
    return true;
  }

 protected:
  explicit PortWriter(const SweepContext& context) : context_(context) {
    for (NodeIndex index = 0; index < subnet().nodes().size(); ++index) {
      const Node& node = subnet().node(index);
      for (PortNumber port = 0; port <= node.port_count(); ++port) {
        if (node.ports[port].known) ports_.push_back({index, port});
      }
    }
  }

  virtual void Visit(PortRef ref) = 0;

  const SweepContext& context() const { return context_; }
  Subnet& subnet() const { return context_.subnet; }

  void PutHostsLast() {
    std::stable_partition(ports_.begin(), ports_.end(),
                          [&](PortRef ref) { return subnet().node(ref.node).is_switch(); });
  }

  // Whether the port's state is ours to move. That of a base port 0 is not.
  bool HasState(PortRef ref) const {
    return ref.port == 0 ? subnet().node(ref.node).switch_info.Get(mad::kSwitchInfo.enhanced_port0)
                         : subnet().port(ref).peer.has_value();
  }

  mad::PortInfo Wanted(PortRef ref, PortState state) const {
    return WantedPortInfo(subnet(), ref, context_.options).Set(kPortInfo.port_state, state);
  }

  void Write(PortRef ref, PortState state) {
    context_.smps.Set(subnet().PathTo(ref), ref.port, Wanted(ref, state),
                      [this, ref, state](const auto& answer) {
                        const absl::Status status = Accept(ref, state, answer);
                        if (status.ok()) return;
                        if (state == PortState::kNoChange) {
                          context_.Fail(ref, "Set(PortInfo)", status);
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
    subnet().port(ref).enrolled = true;
    return absl::OkStatus();
  }

  // A port refuses to enter the state that it is in. So if the first answer is lost the retry is
  // refused, and so is our Set if traffic has already taken the port from Armed to Active.
  void ReadBack(PortRef ref, PortState state, const absl::Status& failure) {
    context_.smps.Get<mad::PortInfo>(
        subnet().PathTo(ref), ref.port, [this, ref, state, failure](const auto& answer) {
          if (Accept(ref, state, answer).ok()) return;
          const bool is_arming = state == PortState::kArmed;
          if (is_arming && answer.ok() && absl::IsFailedPrecondition(failure) &&
              !Satisfies(subnet(), ref, subnet().port(ref).info,
                         Wanted(ref, PortState::kNoChange))) {
            ConfigureThenArm(ref);
            return;
          }
          context_.Fail(ref, absl::StrCat("Set(PortInfo) to ", is_arming ? "Armed" : "Active"),
                        failure);
        });
  }

  // For a device that will not take its settings and a new state in one Set.
  void ConfigureThenArm(PortRef ref) {
    context_.smps.Set(subnet().PathTo(ref), ref.port, Wanted(ref, PortState::kNoChange),
                      [this, ref](const auto& answer) {
                        const absl::Status status = Accept(ref, PortState::kNoChange, answer);
                        if (status.ok()) {
                          Write(ref, PortState::kArmed);
                        } else {
                          context_.Fail(ref, "Set(PortInfo)", status);
                        }
                      });
  }

  const SweepContext context_;
  std::vector<PortRef> ports_;
  size_t next_ = 0;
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
    } else if (NeedsSettings(ref)) {
      Write(ref, PortState::kNoChange);
    } else if (ref.port != 0 && std::ranges::binary_search(unwatched_, ref.node)) {
      CheckUnchanged(ref);
    }
  }

  bool NeedsSettings(PortRef ref) const {
    const Port& port = subnet().port(ref);
    if (ref.port != 0 && !port.peer) return false;
    return (subnet().IsEndPort(ref) && !port.enrolled) ||
           !Satisfies(subnet(), ref, port.info, Wanted(ref, PortState::kNoChange));
  }

  void CheckUnchanged(PortRef ref) {
    context().smps.Get<mad::PortInfo>(subnet().PathTo(ref), ref.port, [this, ref](const auto& now) {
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
  explicit PortActivator(const SweepContext& context) : PortWriter(context) { PutHostsLast(); }

 private:
  void Visit(PortRef ref) override {
    const Port& port = subnet().port(ref);
    if (!HasState(ref) || port.state() != PortState::kArmed) return;
    if (port.peer && subnet().port(*port.peer).state() < PortState::kArmed) return;
    Write(ref, PortState::kActive);
  }
};

}  // namespace

std::unique_ptr<Job> MakePortArmer(const SweepContext& context, std::vector<NodeIndex> unwatched) {
  return std::make_unique<PortArmer>(context, std::move(unwatched));
}

std::unique_ptr<Job> MakePortActivator(const SweepContext& context) {
  return std::make_unique<PortActivator>(context);
}

}  // namespace weft::sm
