// Serves a simulated fabric to the drop-in libibumad, on the wall clock.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "cli/server/client.h"
#include "cli/server/private_socket.h"

namespace weft::cli {

class Server {
 public:
  // `run` and `socket` must outlive it. `default_nodes` is for clients that name none.
  Server(scenarios::Run& run, PrivateSocket& socket, std::string default_nodes);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  Pacer& pacer() { return pacer_; }
  Console& console() { return console_; }

  // Until Stop, which also ends a console line that is waiting.
  void Serve();
  void Stop() { stopped_ = true; }

 private:
  void Listen();
  void Accept();
  absl::Status AwaitStep(Time deadline);
  void OnPowerOff(NodeId node);

  scenarios::Run& run_;
  PrivateSocket& socket_;
  Pacer pacer_;
  Console console_;
  IsSmFiles issm_files_;
  Services services_;
  std::map<uint64_t, std::unique_ptr<Client>> clients_;
  uint64_t last_client_ = 0;
  Handle listening_;
  sim::EventQueue::Ticket listen_again_ = 0;
  bool stopped_ = false;
};

}  // namespace weft::cli
