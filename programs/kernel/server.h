// Plays the kernel of every node to the programs that connect to one socket. It has no loop of its
// own: all its work is done in steps of the simulation.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "programs/kernel/client.h"
#include "programs/kernel/private_socket.h"

namespace weft::programs {

class Server {
 public:
  // All three must outlive it. `default_nodes` is for clients that name none.
  Server(Site& site, Pacer& pacer, PrivateSocket& socket, std::string default_nodes);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Serves a connected stream socket, as it does those that it accepts.
  void Adopt(umad::Descriptor socket);

  // Closes all that programs have open on the node. It must be called before the node loses power.
  void OnPowerOff(NodeId node);
  // Deletes the rdma_cm IDs of the node's programs. It must be called before the node's CM goes.
  void OnCmGone(NodeId node) { device_files_.OnCmGone(node); }
  bool HasCmIds(NodeId node) const { return device_files_.HasCmIds(node); }

  // In lock-step, this must be called when a program has opened or closed a file.
  void LookAtIsSmFiles() { issm_files_.Look(); }
  const IpAddresses& addresses() const { return addresses_; }

 private:
  void Listen();
  void Accept();

  sim::EventQueue& queue_;
  PrivateSocket& socket_;
  IsSmFiles issm_files_;
  Sysfs sysfs_;
  const IpAddresses addresses_;
  DeviceFiles device_files_;
  Services services_;
  std::map<uint64_t, std::unique_ptr<Client>> clients_;
  uint64_t last_client_ = 0;
  Handle listening_;
  sim::EventQueue::Ticket listen_again_ = 0;
};

}  // namespace weft::programs
