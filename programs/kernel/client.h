// One connection to the server: the requests of programs/preload/protocol.h, with any bytes in
// them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mad/umad/descriptor.h"
#include "programs/guest/guest.h"
#include "programs/kernel/device_files.h"
#include "programs/kernel/outbox.h"
#include "programs/kernel/site.h"
#include "programs/kernel/sysfs.h"
#include "programs/kernel/umad/issm_files.h"
#include "programs/kernel/umad/open_port.h"
#include "programs/preload/protocol.h"

namespace weft::programs {

// What all clients share. It must outlive them.
struct Services {
  Site& site;
  Pacer& pacer;
  IsSmFiles& issm_files;
  Sysfs& sysfs;
  const IpAddresses& addresses;
  DeviceFiles& device_files;
  std::string default_nodes;  // For a client that names none.
};

// It reads no request while the last one's reply is owed or unread, which bounds its buffers.
class Client {
 public:
  // `on_end` runs when the peer has gone or has broken the protocol, and must destroy the Client.
  Client(Services& services, umad::Descriptor socket, std::function<void()> on_end);

  bool HasPortOn(NodeId node) const {
    return (port_ && port_->node() == node) || (guest_ && guest_->node() == node);
  }

 private:
  void WatchSocket();
  void Read();
  void End();
  void Serve(const dropin::Request& request, absl::string_view body);
  void ServeNodes(const dropin::Request& request, absl::string_view nodes,
                  absl::string_view path = "");
  void ServeUmadDevice(const dropin::Request& request, const std::vector<Place>& places);
  void ListInterfaces(const std::vector<Place>& places);
  void OpenDeviceFile(const dropin::Request& request, std::vector<Place> places);
  int TakeMemory();
  void ServeCommand(absl::string_view bytes);
  void Resolve(absl::string_view name);
  int ServePort(dropin::Operation operation, absl::string_view body);
  void AttachGuest(absl::string_view name);
  void Open(fabric::PortRef ref);
  void Reply(int result, absl::string_view bytes = "");
  // False if the reply could not be sent.
  bool Reply(const umad::Descriptor& descriptor, absl::string_view bytes = "");

  Services& services_;
  const umad::Descriptor socket_;
  const std::function<void()> on_end_;
  std::string request_;                        // As far as it has come.
  std::vector<umad::Descriptor> descriptors_;  // Those that came with it.
  Outbox outbox_;
  Handle console_line_;
  Handle socket_watch_;
  std::optional<OpenPort> port_;
  Handle port_watch_;
  std::shared_ptr<ProcessMemory> memory_;
  FileId last_file_;  // Of its last command, which has shown that it holds that file.
  Handle unused_verbs_file_;
  std::unique_ptr<Guest> guest_;
};

}  // namespace weft::programs
