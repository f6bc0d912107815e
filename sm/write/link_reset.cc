#include "sm/write/link_reset.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sm/plan/port_settings.h"
#include "sm/smp/port_job.h"

namespace weft::sm {
namespace {

class LinkResetter final : public Job {
 public:
  LinkResetter(const SweepContext& context, std::vector<PortRef> ports, std::unique_ptr<Job> next)
      : context_(context), ports_(std::move(ports)), next_(std::move(next)) {}

  bool Advance() override {
    const bool idle = context_.smps.is_idle();
    if (visited_ == ports_.size()) {
      all_reset_ |= idle;
      return all_reset_ && next_->Advance();
    }
    // The SM's own port, if it is among them, is the first. SMPs on its cable would be lost.
    if (visited_ == 1 && !idle && ports_.front() == context_.subnet.sm_port()) return false;
    const PortRef ref = ports_[visited_++];
    // Two adapters that are cabled to each other are reset together.
    if (context_.subnet.port(ref).state() >= mad::PortState::kArmed) TakeDown(ref);
    return true;
  }

  void Finish() override { next_->Finish(); }

 private:
  void TakeDown(PortRef ref) {
    const Subnet& subnet = context_.subnet;
    context_.faults.Warn(absl::StrCat("taking ", subnet.Describe(ref),
                                      " Down, to change the MTU or VLs of its link"));
    // The Set that arms the port asks its clients to register again, if that is due.
    const mad::PortInfo info = WantedPortInfo(subnet, ref, context_.options)
                                   .Set(mad::kPortInfo.port_state, mad::PortState::kDown)
                                   .Set(mad::kPortInfo.client_reregister, false);
    context_.smps.Set(subnet.PathTo(ref), subnet.PortInfoModifier(ref), info,
                      [this, ref](const auto& answer) {
                        if (answer.ok()) {
                          context_.smps.UseKey(context_.subnet.PathTo(ref), context_.options.m_key);
                        }
                        // The answer can be lost with the link, so only reading tells what it did.
                        Read(*context_.subnet.port(ref).peer, ref);
                      });
  }

  // Reads one end of the link of `adapter`. The other end comes first, since it can be reached
  // while the link is down.
  void Read(PortRef ref, PortRef adapter) {
    const Subnet& subnet = context_.subnet;
    context_.smps.Get<mad::PortInfo>(
        subnet.PathTo(ref), subnet.PortInfoModifier(ref), [this, ref, adapter](const auto& info) {
          if (!info.ok()) return GiveUp(adapter, info.status());
          const mad::PortState state = info->Get(mad::kPortInfo.port_state);
          if (state == mad::PortState::kDown) {
            return GiveUp(adapter, absl::UnavailableError("its link is not back yet"));
          }
          if (state != mad::PortState::kInit) {
            return GiveUp(adapter, absl::DataLossError("it was not taken"));
          }
          Port& port = context_.subnet.port(ref);
          port.info = *info;
          port.sl_to_vl.reset();
          port.vl_arbitration_low.clear();
          port.vl_arbitration_high.clear();
          if (ref != adapter) Read(adapter, adapter);
        });
  }

  // The rest of the sweep leaves alone a link that is Down in the picture.
  void GiveUp(PortRef adapter, const absl::Status& status) {
    for (const PortRef end : {adapter, *context_.subnet.port(adapter).peer}) {
      context_.subnet.port(end).info.Set(mad::kPortInfo.port_state, mad::PortState::kDown);
    }
    context_.Fail(adapter, "Set(PortInfo) to Down", status);
  }

  const SweepContext context_;
  const std::vector<PortRef> ports_;
  const std::unique_ptr<Job> next_;
  size_t visited_ = 0;
  bool all_reset_ = false;
};

}  // namespace

std::unique_ptr<Job> ResetLinksBefore(const SweepContext& context, std::unique_ptr<Job> next) {
  std::vector<PortRef> ports = SelectPorts(context.subnet, [&](PortRef ref) {
    return NeedsLinkReset(context.subnet, ref, context.options);
  });
  if (ports.empty()) return next;
  return std::make_unique<LinkResetter>(context, std::move(ports), std::move(next));
}

}  // namespace weft::sm
