#include "cli/server/server.h"

#include <utility>

namespace weft::cli {

Server::Server(scenarios::Run& run, PrivateSocket& socket, std::string default_nodes)
    : run_(run),
      socket_(socket),
      pacer_(run.world().queue()),
      console_(run),
      issm_files_(run.world(), socket.folder()),
      services_{run, pacer_, console_, issm_files_, std::move(default_nodes)} {
  run_.set_pacer([this](Time deadline) { return AwaitStep(deadline); });
  run_.world().set_before_power_off([this](NodeId node) { OnPowerOff(node); });
  Listen();
}

Server::~Server() {
  run_.set_pacer(nullptr);
  run_.world().set_before_power_off(nullptr);
  run_.world().queue().Cancel(listen_again_);
}

void Server::Serve() {
  while (!stopped_) {
    if (console_.RunNext()) continue;
    pacer_.AwaitStep(Time::max());
    run_.world().queue().RunNext();
  }
}

void Server::Listen() {
  listening_ = pacer_.Watch(socket_.get(), POLLIN, [this] { Accept(); });
}

void Server::Accept() {
  absl::StatusOr<umad::Descriptor> accepted = socket_.Accept();
  if (accepted.ok()) {
    const uint64_t id = ++last_client_;
    clients_[id] = std::make_unique<Client>(services_, *std::move(accepted),
                                            [this, id] { clients_.erase(id); });
  } else if (absl::IsResourceExhausted(accepted.status())) {
    // Out of descriptors. The socket stays readable, so watching it would spin.
    listening_.Release();
    listen_again_ =
        run_.world().queue().After(std::chrono::milliseconds(100), [this] { Listen(); });
  }
}

absl::Status Server::AwaitStep(Time deadline) {
  if (stopped_ || console_.abandoned()) return absl::CancelledError("interrupted");
  pacer_.AwaitStep(deadline);
  return absl::OkStatus();
}

void Server::OnPowerOff(NodeId node) {
  std::erase_if(clients_, [&](const auto& client) { return client.second->HasPortOn(node); });
  issm_files_.Forget(node);
}

}  // namespace weft::cli
