#include "scenarios/world/subnet_managers.h"

#include <utility>

#include "mad/support/status_macros.h"
#include "scenarios/world/sm_orders.h"
#include "sm/config/lid_store.h"

namespace weft::scenarios {

class SubnetManagers::Running final : public hca_model::Actor {
 public:
  Running(SubnetManagers& owner, fabric::PortRef port, std::unique_ptr<sm::SubnetManager> sm)
      : owner_(owner), port_(port), sm_(std::move(sm)) {
    owner_.sms_[port_] = sm_.get();
  }
  ~Running() override { owner_.sms_.erase(port_); }

  fabric::PortRef port() const { return port_; }
  void Stop() override { sm_->Stop(); }

 private:
  SubnetManagers& owner_;
  const fabric::PortRef port_;
  const std::unique_ptr<sm::SubnetManager> sm_;
};

absl::Status SubnetManagers::Start(fabric::PortRef port, sm::Options options) {
  hca_model::Host* host = world_.host(port.node);
  if (host == nullptr) return absl::UnavailableError("the node is powered off");
  std::shared_ptr<sm::LidStore>& store = lid_stores_[port.node];
  if (store == nullptr) store = std::make_shared<sm::MemoryLidStore>();
  options.lid_store = store;
  WEFT_ASSIGN_OR_RETURN(
      std::unique_ptr<sm::SubnetManager> started,
      sm::SubnetManager::Create(host->env(), host->transport(port.port), options));
  Kill(port);
  world_.Start(port.node, std::make_unique<Running>(*this, port, std::move(started)));
  options_[port] = options;
  directory_.SetOrders(port, OrdersIn(options));
  return absl::OkStatus();
}

absl::Status SubnetManagers::Reload(fabric::PortRef port, sm::Options options) {
  options.lid_store = lid_stores_.at(port.node);
  WEFT_RETURN_IF_ERROR(sms_.at(port)->Reload(options));
  directory_.SetOrders(port, OrdersIn(options));
  options_[port] = std::move(options);
  return absl::OkStatus();
}

void SubnetManagers::Kill(fabric::PortRef port) {
  const Running* running =
      world_.Find<Running>(port.node, [&](const Running& one) { return one.port() == port; });
  if (running != nullptr) world_.Kill(port.node, *running);
}

}  // namespace weft::scenarios
