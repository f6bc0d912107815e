#include "programs/kernel/server.h"

#include <utility>

namespace weft::programs {

Server::Server(Site& site, Pacer& pacer, PrivateSocket& socket, std::string default_nodes)
    : queue_(site.fabric().queue()),
      socket_(socket),
      issm_files_(site, socket.folder(), /*looks_by_itself=*/!pacer.is_lock_step()),
      sysfs_(site.fabric(), socket.folder()),
      addresses_(site.fabric().topology(), pacer.is_lock_step()
                                               ? IpAddresses::Network::kPrivate
                                               : IpAddresses::Network::kTheMachines),
      device_files_(site, pacer, addresses_),
      services_{
          site, pacer, issm_files_, sysfs_, addresses_, device_files_, std::move(default_nodes)} {
  Listen();
}

Server::~Server() { queue_.Cancel(listen_again_); }

void Server::Listen() {
  listening_ = services_.pacer.Watch(socket_.get(), POLLIN, [this] { Accept(); });
}

void Server::Accept() {
  absl::StatusOr<umad::Descriptor> accepted = socket_.Accept();
  if (accepted.ok()) {
    Adopt(*std::move(accepted));
  } else if (absl::IsResourceExhausted(accepted.status())) {
    // We are out of descriptors. The socket stays readable, so watching it would spin.
    listening_.Release();
    listen_again_ = queue_.After(std::chrono::milliseconds(100), [this] { Listen(); });
  }
}

void Server::Adopt(umad::Descriptor socket) {
  const uint64_t id = ++last_client_;
  clients_[id] =
      std::make_unique<Client>(services_, std::move(socket), [this, id] { clients_.erase(id); });
}

void Server::OnPowerOff(NodeId node) {
  std::erase_if(clients_, [&](const auto& client) { return client.second->HasPortOn(node); });
  issm_files_.Forget(node);
  device_files_.OnPowerOff(node);
}

}  // namespace weft::programs
