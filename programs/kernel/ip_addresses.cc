#include "programs/kernel/ip_addresses.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "programs/preload/protocol.h"

namespace weft::programs {
namespace {

constexpr uint32_t kFirstNetwork = 77;
constexpr uint32_t kLastNetwork = 254;

// An abstract socket's name belongs to the network namespace, as loopback addresses do, and is
// freed however its holder ends. Nothing listens on it.
bool ClaimNetwork(int socket, uint32_t number) {
  sockaddr_un address{.sun_family = AF_UNIX};
  absl::StrCat("weft 127.", number).copy(&address.sun_path[1], sizeof(address.sun_path) - 1);
  return bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
}

}  // namespace

IpAddresses::IpAddresses(const fabric::Topology& topology, Network network)
    : claim_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  for (uint32_t number = kFirstNetwork; number <= kLastNetwork && network_ == 0; ++number) {
    if (network == Network::kPrivate || ClaimNetwork(claim_.get(), number)) {
      network_ = 127U << 24 | number << 16;
    }
  }
  for (uint32_t index = 0; index < topology.nodes().size() && network_ != 0; ++index) {
    const fabric::NodeSpec& spec = topology.nodes()[index];
    for (int port = 1; !spec.is_switch() && port <= spec.port_count(); ++port) {
      ports_.push_back({NodeId(index), static_cast<PortNumber>(port)});
    }
  }
  ports_.resize(std::min<size_t>(ports_.size(), ~dropin::kNetmask - 1));
}

std::optional<uint32_t> IpAddresses::Of(fabric::PortRef port) const {
  const auto found = std::lower_bound(ports_.begin(), ports_.end(), port);
  if (found == ports_.end() || *found != port) return std::nullopt;
  return network_ + 1 + (found - ports_.begin());
}

std::optional<fabric::PortRef> IpAddresses::HolderOf(uint32_t address) const {
  const uint32_t index = address - network_ - 1;
  if (index >= ports_.size()) return std::nullopt;
  return ports_[index];
}

bool IpAddresses::IsInNetwork(uint32_t address) const {
  return (address & dropin::kNetmask) == network_;
}

}  // namespace weft::programs
