#include "hca_model/host.h"

#include <vector>

#include "hca_model/backlog.h"
#include "hca_model/host_env.h"
#include "hca_model/mad/mad_port.h"
#include "hca_model/qp/adapter.h"
#include "hca_model/qp/qp.h"
#include "hca_model/qp/simple_verbs.h"
#include "mad/support/check.h"

namespace weft::hca_model {

struct Host::Kernel final : fabric::Software {
  Kernel(fabric::Fabric& on, NodeId id)
      : fabric(on),
        node(id),
        backlog(on.queue(), on.parameters().paused_mad_limit),
        env(on, id, backlog),
        adapter(on, id),
        verbs(adapter, backlog),
        ports(spec().is_switch() ? 1 : spec().ports.size()),
        attachment(on.Attach(id, *this)) {}

  const fabric::NodeSpec& spec() const { return fabric.topology().node(node); }

  Verdict OnMad(PortNumber port, const mad::Mad& mad, const mad::Address& from) override {
    if (driver != nullptr) return driver->OnMad(port, mad, from);
    return ports[port] ? ports[port]->OnMad(mad, from) : Verdict::kNoReceiver;
  }

  void OnPortChange(PortNumber port, mad::PortChange change) override {
    if (ports[port]) ports[port]->OnChange(change);
    if (driver != nullptr) driver->OnPortChange(port, change);
  }

  fabric::Fabric& fabric;
  const NodeId node;
  Backlog backlog;
  HostEnv env;
  Adapter adapter;
  SimpleVerbs verbs;
  std::vector<std::unique_ptr<MadPort>> ports;  // By number; null until software opens one.
  Driver* driver = nullptr;
  Handle attachment;
};

Host::Host(fabric::Fabric& fabric, NodeId node) : kernel_(std::make_unique<Kernel>(fabric, node)) {}

Host::~Host() = default;

NodeId Host::node() const { return kernel_->node; }
mad::Env& Host::env() { return kernel_->env; }
mad::Verbs& Host::verbs() { return kernel_->verbs; }
Adapter& Host::adapter() { return kernel_->adapter; }

mad::Transport& Host::transport(PortNumber port) {
  WEFT_CHECK(port < kernel_->ports.size() && (port == 0) == kernel_->spec().is_switch(),
             "a Transport belongs to an end port");
  std::unique_ptr<MadPort>& opened = kernel_->ports[port];
  if (!opened) {
    opened =
        std::make_unique<MadPort>(kernel_->fabric, fabric::PortRef{node(), port}, kernel_->backlog);
  }
  return *opened;
}

absl::StatusOr<Handle> Host::Divert(Driver& driver) {
  if (kernel_->driver != nullptr) return absl::FailedPreconditionError("it has a guest already");
  bool is_in_use = resources().channels != 0;
  for (size_t number = 1; number < kernel_->ports.size(); ++number) {
    const auto port = static_cast<PortNumber>(number);
    is_in_use |= kernel_->fabric.port({node(), port}).is_sm();
    transport(port);
  }
  if (is_in_use) return absl::FailedPreconditionError("an SM or another program uses its ports");
  const auto give_to = [this](Driver* taker) {
    kernel_->driver = taker;
    for (const std::unique_ptr<MadPort>& port : kernel_->ports) {
      if (port) port->set_diverted(taker != nullptr);
    }
  };
  give_to(&driver);
  return Handle([give_to] { give_to(nullptr); });
}

void Host::set_qpn_reuse(QpnReuse reuse) { kernel_->adapter.set_qpn_reuse(reuse); }

const ibv_qp_attr* Host::QueryQp(Qpn number) const {
  const Qp* qp = kernel_->adapter.FindQp(number);
  return qp != nullptr ? &qp->attributes() : nullptr;
}

void Host::Pause() {
  kernel_->backlog.Pause();
  if (kernel_->driver != nullptr) kernel_->driver->OnPause(true);
}

void Host::Resume() {
  if (kernel_->driver != nullptr) kernel_->driver->OnPause(false);
  kernel_->backlog.Resume();
}

bool Host::paused() const { return kernel_->backlog.paused(); }

bool Host::awaits_smp(PortNumber port) const {
  return kernel_->ports[port] != nullptr && kernel_->ports[port]->awaits_smp();
}

size_t Host::pending_sends(PortNumber port, Tid tid) const {
  return kernel_->ports[port] != nullptr ? kernel_->ports[port]->pending_sends(tid) : 0;
}

Resources Host::resources() const {
  Resources live{.timers = kernel_->env.live_timers(), .qps = kernel_->adapter.live_qps()};
  for (const std::unique_ptr<MadPort>& port : kernel_->ports) {
    if (!port) continue;
    live.channels += port->channel_count();
    live.pending_sends += port->pending_sends();
  }
  return live;
}

}  // namespace weft::hca_model
