// Gives a program its node's place in the IP network: host names, `ib0`, and its own addresses.
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <tuple>

#include "programs/preload/rdma/device_calls.h"
#include "programs/preload/rdma/hook.h"
#include "programs/preload/rdma/interfaces.h"

namespace weft::dropin {
namespace {

// Gives `call` the address of the node that is called `name`, or else `name`.
template <typename Call>
auto WithHost(const char* name, Call call) {
  Answer address;
  if (name != nullptr && std::strcmp(name, "localhost") != 0) {
    const KeptErrno kept;
    address = Ask({.operation = Operation::kResolve}, name);
  }
  return call(address.result > 0 ? address.bytes.c_str() : name);
}

struct ListedInterface {
  ifaddrs entry;
  std::array<char, IF_NAMESIZE> name;
  sockaddr_in address;
  sockaddr_in netmask;
};

// The ports of the program's nodes, as a list that is never freed; its head is `ib0`.
struct Interfaces {
  ifaddrs* list = nullptr;
  in_addr_t own_address = INADDR_ANY;  // Of the default port.
};

const Interfaces* FetchInterfaces() {
  const std::vector<Interface> ports = AskForInterfaces();
  auto* interfaces = new Interfaces;
  for (size_t index = ports.size(); index-- > 0;) {
    const uint32_t address = ports[index].address;
    auto* made = new ListedInterface{.address = {AF_INET, 0, {htonl(address)}},
                                     .netmask = {AF_INET, 0, {htonl(kNetmask)}}};
    InterfaceName(index).copy(made->name.data(), made->name.size() - 1);
    made->entry = {.ifa_next = interfaces->list,
                   .ifa_name = made->name.data(),
                   .ifa_flags = IFF_UP | IFF_RUNNING | IFF_MULTICAST,
                   .ifa_addr = reinterpret_cast<sockaddr*>(&made->address),
                   .ifa_netmask = reinterpret_cast<sockaddr*>(&made->netmask)};
    interfaces->list = &made->entry;
    if (ports[index].is_default != 0) interfaces->own_address = htonl(address);
  }
  return interfaces;
}

const Interfaces& OwnInterfaces() {
  static constinit std::atomic<const Interfaces*> known = nullptr;
  if (known == nullptr) known = FetchInterfaces();
  return *known;
}

// An IPv4 or IPv6 socket address whose IPv4 part can be replaced.
class SocketAddress {
 public:
  SocketAddress(const sockaddr* address, socklen_t size) : size_(size) {
    if (address != nullptr && size >= sizeof(sockaddr_in) && size <= sizeof(storage_)) {
      std::memcpy(&storage_, address, size);
    }
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  bool is_ipv6() const { return storage_.ss_family == AF_INET6; }
  in_port_t& port() { return is_ipv6() ? v6().sin6_port : v4().sin_port; }

  // In network order. The IPv6 wildcard and loopback address count as their IPv4 kin.
  std::optional<in_addr_t> ipv4() {
    if (storage_.ss_family == AF_INET) return v4().sin_addr.s_addr;
    if (!is_ipv6()) return std::nullopt;
    const in6_addr& address = v6().sin6_addr;
    if (IN6_IS_ADDR_UNSPECIFIED(&address)) return htonl(INADDR_ANY);
    if (IN6_IS_ADDR_LOOPBACK(&address)) return htonl(INADDR_LOOPBACK);
    return IN6_IS_ADDR_V4MAPPED(&address) ? std::optional(address.s6_addr32[3]) : std::nullopt;
  }

  void set_ipv4(in_addr_t address) {
    if (is_ipv6()) {
      v6().sin6_addr = {};
      v6().sin6_addr.s6_addr32[2] = htonl(0xffff);
      v6().sin6_addr.s6_addr32[3] = address;
    } else {
      v4().sin_addr.s_addr = address;
    }
  }

 private:
  sockaddr_in& v4() { return *reinterpret_cast<sockaddr_in*>(&storage_); }
  sockaddr_in6& v6() { return *reinterpret_cast<sockaddr_in6*>(&storage_); }

  sockaddr_storage storage_{};
  socklen_t size_;
};

int OptionOf(int socket, int level, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  getsockopt(socket, level, name, &value, &size);
  return value;
}

// The node's address, if `socket` can have it.
std::optional<in_addr_t> OwnAddressFor(int socket, const SocketAddress& address) {
  if (OwnInterfaces().own_address == INADDR_ANY ||
      (address.is_ipv6() && OptionOf(socket, IPPROTO_IPV6, IPV6_V6ONLY) != 0)) {
    return std::nullopt;
  }
  return OwnInterfaces().own_address;
}

// Gives an unbound socket the node's address, if `peer` is of the fabric. The peer then sees who
// calls, and a program that asks a connected socket for its own address gets one that rdma_cm
// takes.
void BindBeforeConnecting(int socket, SocketAddress address, in_addr_t peer) {
  const uint32_t network = ntohl(peer) & kNetmask;
  if (network >> 24 != IN_LOOPBACKNET || network == (INADDR_LOOPBACK & kNetmask)) return;
  const KeptErrno kept;
  const std::optional<in_addr_t> own = OwnAddressFor(socket, address);
  if (!own || network != (ntohl(*own) & kNetmask)) return;
  address.set_ipv4(*own);
  address.port() = 0;
  std::ignore = bind(socket, address.get(), address.size());
}

}  // namespace

// A machine that has RDMA modules would list its own devices there.
WEFT_HOOK(int, socket, (int domain, int type, int protocol)) {
  if (domain != AF_NETLINK || protocol != NETLINK_RDMA) {
    return WEFT_NEXT(socket)(domain, type, protocol);
  }
  errno = EPROTONOSUPPORT;
  return -1;
}

// Nodes share the machine's port numbers, unless each binds to its own address. Programs that use
// no RDMA keep the machine's.
WEFT_HOOK(int, bind, (int socket, const sockaddr* given, socklen_t size)) {
  SocketAddress address(given, size);
  if (address.ipv4() == htonl(INADDR_ANY) && address.port() != 0 && HasOpenedDevice()) {
    if (const std::optional<in_addr_t> own = OwnAddressFor(socket, address)) {
      address.set_ipv4(*own);
      given = address.get();
    }
  }
  return WEFT_NEXT(bind)(socket, given, size);
}

WEFT_HOOK(int, connect, (int socket, const sockaddr* given, socklen_t size)) {
  SocketAddress address(given, size);
  const std::optional<in_addr_t> peer = address.ipv4();
  if (peer) BindBeforeConnecting(socket, address, *peer);
  if (peer == htonl(INADDR_LOOPBACK) && HasOpenedDevice() &&
      OptionOf(socket, SOL_SOCKET, SO_TYPE) == SOCK_STREAM &&
      (fcntl(socket, F_GETFL) & O_NONBLOCK) == 0) {
    // A server of this node that asked for the wildcard is at the node's address.
    if (const auto own = OwnAddressFor(socket, address)) address.set_ipv4(*own);
    const int result = WEFT_NEXT(connect)(socket, address.get(), size);
    if (result == 0 || errno != ECONNREFUSED) return result;
  }
  return WEFT_NEXT(connect)(socket, given, size);
}

// freeifaddrs frees libc's entries as one block, and does not follow the list into ours.
WEFT_HOOK(int, getifaddrs, (ifaddrs * *list)) {
  if (WEFT_NEXT(getifaddrs)(list) != 0) return -1;
  for (ifaddrs* entry = *list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_next != nullptr) continue;
    entry->ifa_next = OwnInterfaces().list;
    break;
  }
  return 0;
}

WEFT_HOOK(int, getaddrinfo,
          (const char* name, const char* service, const addrinfo* hints, addrinfo** found)) {
  return WithHost(
      name, [&](const char* host) { return WEFT_NEXT(getaddrinfo)(host, service, hints, found); });
}

WEFT_HOOK(hostent*, gethostbyname, (const char* name)) {
  return WithHost(name, WEFT_NEXT(gethostbyname));
}

WEFT_HOOK(hostent*, gethostbyname2, (const char* name, int family)) {
  return WithHost(name, [&](const char* host) { return WEFT_NEXT(gethostbyname2)(host, family); });
}

WEFT_HOOK(int, gethostbyname_r,
          (const char* name, hostent* entry, char* buffer, size_t size, hostent** found,
           int* error)) {
  return WithHost(name, [&](const char* host) {
    return WEFT_NEXT(gethostbyname_r)(host, entry, buffer, size, found, error);
  });
}

}  // namespace weft::dropin
