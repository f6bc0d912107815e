#include "programs/preload/time/sockets.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "programs/preload/time/call.h"
#include "programs/preload/time/descriptors.h"
#include "programs/preload/time/paths.h"
#include "programs/preload/time/reports.h"
#include "programs/preload/time/signals.h"

namespace weft::lockstep {
namespace {

constexpr int kFirstEphemeralPort = 32768;
constexpr int kEphemeralPorts = 28232;
constexpr int64_t kConnectRetryInterval = 1'000'000;

constinit int ports_taken = 0;

// An abstract name: the endpoint, whether it is IPv6 only, and then the run's folder.
struct LocalName {
  LocalName() = default;
  LocalName(Endpoint endpoint, bool is_ipv6_only) {
    char* next = &name.sun_path[1];
    std::memcpy(next, &endpoint.address, sizeof(endpoint.address));
    std::memcpy(next + sizeof(endpoint.address), &endpoint.port, sizeof(endpoint.port));
    next[6] = is_ipv6_only ? '6' : '4';
    std::memcpy(next + 7, baton->folder.data(), sizeof(name.sun_path) - 8);
  }

  Endpoint endpoint() const {
    Endpoint named;
    std::memcpy(&named.address, &name.sun_path[1], sizeof(named.address));
    std::memcpy(&named.port, &name.sun_path[5], sizeof(named.port));
    return named;
  }

  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t size = sizeof(name);
};

// The wildcard and loopback addresses stand for the node's own. Nothing for an address outside.
std::optional<Endpoint> EndpointOf(const void* given, socklen_t size) {
  const auto* v4 = static_cast<const sockaddr_in*>(given);
  const auto* v6 = static_cast<const sockaddr_in6*>(given);
  if (size < sizeof(*v4)) return std::nullopt;
  Endpoint endpoint{__builtin_bswap32(v4->sin_addr.s_addr), __builtin_bswap16(v4->sin_port)};
  if (v4->sin_family == AF_INET6 && size >= sizeof(*v6)) {
    const in6_addr& address = v6->sin6_addr;
    if ((address.s6_addr32[0] | address.s6_addr32[1]) != 0) return std::nullopt;
    endpoint.address = __builtin_bswap32(address.s6_addr32[3]);
    if (address.s6_addr32[2] == 0 && endpoint.address == 1) endpoint.address = INADDR_LOOPBACK;
  } else if (v4->sin_family != AF_INET) {
    return std::nullopt;
  }
  if (endpoint.address == INADDR_ANY || endpoint.address == INADDR_LOOPBACK) {
    return Endpoint{baton->address, endpoint.port};
  }
  return endpoint.address >> 24 == IN_LOOPBACKNET ? std::optional(endpoint) : std::nullopt;
}

void ShowEndpoint(Endpoint endpoint, uint16_t family, void* out, socklen_t* size) {
  if (out == nullptr || size == nullptr) return;
  const sockaddr_in v4{
      AF_INET, __builtin_bswap16(endpoint.port), {__builtin_bswap32(endpoint.address)}};
  sockaddr_in6 v6{AF_INET6, v4.sin_port};
  v6.sin6_addr.s6_addr32[2] = __builtin_bswap32(0xffff);
  v6.sin6_addr.s6_addr32[3] = v4.sin_addr.s_addr;
  const socklen_t whole = family == AF_INET ? sizeof(v4) : sizeof(v6);
  const void* shown = family == AF_INET ? static_cast<const void*>(&v4) : &v6;
  std::memcpy(out, shown, std::min(std::exchange(*size, whole), whole));
}

int64_t BindTo(int number, Endpoint endpoint) {
  Descriptor& socket = DescriptorOf(number);
  if (socket.is_bound) return -EINVAL;
  const bool is_any_port = endpoint.port == 0;
  int64_t result = -EADDRINUSE;
  for (int tries = is_any_port ? kEphemeralPorts : 1; tries > 0 && result == -EADDRINUSE; --tries) {
    if (is_any_port) endpoint.port = kFirstEphemeralPort + ports_taken++ % kEphemeralPorts;
    const LocalName local(endpoint, socket.is_ipv6_only);
    result = Raw(SYS_bind, number, &local.name, local.size);
  }
  socket.is_bound = result == 0;
  return result;
}

void BindIfUnbound(int number) { BindTo(number, {baton->address}); }

int64_t ConnectWhenThereIsRoom(int number, const sockaddr_un& name) {
  const int64_t mode = Raw(SYS_fcntl, number, F_GETFL);
  while (true) {
    Raw(SYS_fcntl, number, F_SETFL, mode | O_NONBLOCK);
    const int64_t result = Raw(SYS_connect, number, &name, sizeof(name));
    Raw(SYS_fcntl, number, F_SETFL, mode);
    NoteEffect();
    if (result != -EAGAIN) return result;
    if (HasSignalToTake()) return kRestart;
    Block({Waiting::kStall, baton->now + kConnectRetryInterval});
  }
}

// Binds or connects a socket that is local in the program's eyes too.
int64_t NameLocalSocket(const Call& call) {
  sockaddr_un name{};
  std::memcpy(&name, call.Pointer<void>(1), std::min<size_t>(call.Int(2), sizeof(name) - 1));
  if (name.sun_family != AF_UNIX) return call.Pass();
  const std::string_view path = name.sun_path;
  if (path.empty()) Refuse("uses an abstract socket, which could be anybody's");
  const bool is_bind = call.number == SYS_bind;
  if (!is_bind && path == baton->socket.data()) {
    DescriptorOf(call.Int(0)).kind = Kind::kServer;
    return ConnectWhenThereIsRoom(call.Int(0), name);
  }
  // libc looks for these, and does without.
  if (path == "/dev/log" || StartsWith(path, "/var/run/nscd/") ||
      StartsWith(path, "/run/systemd/")) {
    return -ENOENT;
  }
  Path inside;
  const char* changed = PathToChange(AT_FDCWD, name.sun_path, /*follows_link=*/true, inside);
  const std::string_view used = changed;
  if (!is_bind && Raw(SYS_access, changed, F_OK) != 0 &&
      Raw(SYS_access, &name.sun_path[0], F_OK) == 0) {
    Refuse("connects to a socket outside the run: ", path);
  }
  sockaddr_un real{.sun_family = AF_UNIX};
  if (used.size() >= sizeof(real.sun_path)) return -ENAMETOOLONG;
  std::ranges::copy(used, real.sun_path);
  return is_bind ? Raw(SYS_bind, call.Int(0), &real, sizeof(real))
                 : ConnectWhenThereIsRoom(call.Int(0), real);
}

int64_t Connect(const Call& call) {
  Descriptor& socket = DescriptorOf(call.Int(0));
  const std::optional<Endpoint> peer = EndpointOf(call.Pointer<void>(1), call.Int(2));
  // Resolvers connect UDP sockets to learn of routes, and there is none to the outside.
  if (!peer && socket.is_datagram) return -ENETUNREACH;
  if (!peer) Refuse("connects by TCP to an address outside the fabric");
  BindIfUnbound(call.Int(0));
  if (socket.is_datagram) {
    socket.peer = *peer;
    return 0;
  }
  const int64_t result = ConnectWhenThereIsRoom(call.Int(0), LocalName(*peer, false).name);
  if (result != -ECONNREFUSED || socket.family != AF_INET6) return result;
  return ConnectWhenThereIsRoom(call.Int(0), LocalName(*peer, true).name);
}

int64_t Accept(const Call& call, int flags) {
  const uint16_t family = DescriptorOf(call.Int(0)).family;
  DescriptorInUse listener(call.Int(0), POLLIN);
  for (pollfd waiting{0, POLLIN};;) {
    waiting.fd = listener.number();
    if (Raw(SYS_poll, &waiting, 1, 0) > 0) break;
    if (const int64_t error = listener.Await()) return error;
  }
  if (family == 0) {
    return Raw(SYS_accept4, listener.number(), call.arguments[1], call.arguments[2], flags);
  }
  LocalName peer;
  const int64_t accepted = Raw(SYS_accept4, listener.number(), &peer.name, &peer.size, flags);
  if (accepted < 0) return accepted;
  DescriptorOf(static_cast<int>(accepted)) = {
      .kind = Kind::kSocket, .family = family, .is_bound = true};
  ShowEndpoint(peer.endpoint(), family, call.Pointer<void>(1), call.Pointer<socklen_t>(2));
  return accepted;
}

int64_t MakeSocket(const Call& call) {
  const auto family = static_cast<uint16_t>(call.Int(0));
  if (family == AF_UNIX || family == AF_NETLINK) return call.Pass();
  const int type = call.Int(1) & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
  if ((family != AF_INET && family != AF_INET6) || (type != SOCK_STREAM && type != SOCK_DGRAM)) {
    Refuse("opens a socket that is neither local, TCP nor UDP");
  }
  const int64_t number = Raw(SYS_socket, AF_UNIX, call.Int(1), 0);
  if (number < 0) return number;
  DescriptorOf(static_cast<int>(number)) = {
      .kind = Kind::kSocket, .family = family, .is_datagram = type == SOCK_DGRAM};
  return number;
}

int64_t ShowName(const Call& call, const Descriptor& socket) {
  LocalName local;
  const bool is_recorded = call.number == SYS_getpeername && socket.peer.port != 0;
  if (const int64_t error =
          is_recorded ? 0 : Raw(call.number, call.Int(0), &local.name, &local.size)) {
    return error;
  }
  ShowEndpoint(is_recorded ? socket.peer : local.endpoint(), socket.family, call.Pointer<void>(1),
               call.Pointer<socklen_t>(2));
  return 0;
}

// The options of IP and TCP have no effect, and read as 0.
int64_t Option(const Call& call, Descriptor& socket) {
  const bool is_general = call.Int(1) == SOL_SOCKET;
  const bool is_domain = is_general && call.Int(2) == SO_DOMAIN;
  const bool is_ipv6_only = call.Int(1) == IPPROTO_IPV6 && call.Int(2) == IPV6_V6ONLY;
  if (is_general && !is_domain && call.Int(2) != SO_REUSEPORT) return call.Pass();
  if (call.number == SYS_setsockopt) {
    if (is_ipv6_only) socket.is_ipv6_only = *call.Pointer<int>(3) != 0;
    return 0;
  }
  std::memset(call.Pointer<void>(3), 0, *call.Pointer<socklen_t>(4));
  if (is_domain || is_ipv6_only)
    *call.Pointer<int>(3) = is_domain ? socket.family : socket.is_ipv6_only;
  return 0;
}

}  // namespace

int64_t SendToNetwork(int number, const msghdr& message, int flags) {
  Descriptor& socket = DescriptorOf(number);
  msghdr local{.msg_iov = message.msg_iov, .msg_iovlen = message.msg_iovlen};
  LocalName to;
  if (socket.is_datagram) {
    const std::optional<Endpoint> peer = message.msg_name != nullptr
                                             ? EndpointOf(message.msg_name, message.msg_namelen)
                                             : socket.peer;
    if (!peer) return -ENETUNREACH;
    if (peer->port == 0) return -EDESTADDRREQ;
    BindIfUnbound(number);
    to = LocalName(*peer, false);
    local.msg_name = &to.name;
    local.msg_namelen = to.size;
  }
  const int64_t result = Raw(SYS_sendmsg, number, &local, flags & ~MSG_MORE);
  // A datagram that finds no room or no taker is lost. So is what TCP writes first to a peer that
  // has gone, since only the answer to that tells it so.
  const bool is_lost = socket.is_datagram
                           ? result == -EAGAIN || (result == -ECONNREFUSED && socket.peer.port == 0)
                           : result == -EPIPE && !std::exchange(socket.is_broken, true);
  if (!is_lost) return result;
  int64_t size = 0;
  for (const iovec& part : std::span(message.msg_iov, message.msg_iovlen)) {
    size += static_cast<int64_t>(part.iov_len);
  }
  return size;
}

int64_t ReceiveFromNetwork(int number, msghdr& message, int flags) {
  LocalName from;
  msghdr local{&from.name, from.size, message.msg_iov, message.msg_iovlen};
  const int64_t count = Raw(SYS_recvmsg, number, &local, flags);
  if (count < 0) return count;
  ShowEndpoint(from.endpoint(), DescriptorOf(number).family, message.msg_name,
               &message.msg_namelen);
  message.msg_controllen = 0;
  message.msg_flags = local.msg_flags;
  return count;
}

Result SocketCall(const Call& call) {
  const auto socket = [&]() -> Descriptor& { return DescriptorOf(call.Int(0)); };
  switch (call.number) {
    case SYS_socket:
      return MakeSocket(call);
    case SYS_bind: {
      if (socket().family == 0) return NameLocalSocket(call);
      const std::optional<Endpoint> own = EndpointOf(call.Pointer<void>(1), call.Int(2));
      return own ? BindTo(call.Int(0), *own) : -EADDRNOTAVAIL;
    }
    case SYS_listen:
      if (socket().family != 0) BindIfUnbound(call.Int(0));
      return call.Pass();
    case SYS_connect:
      return socket().family == 0 ? NameLocalSocket(call) : Connect(call);
    case SYS_accept:
      return Accept(call, 0);
    case SYS_accept4:
      return Accept(call, call.Int(3));
    case SYS_shutdown:
      socket().is_broken |= call.Int(1) != SHUT_RD;
      NoteEffect();
      return call.Pass();
    case SYS_getsockname:
    case SYS_getpeername:
      return socket().family == 0 ? call.Pass() : ShowName(call, socket());
    case SYS_getsockopt:
    case SYS_setsockopt:
      return socket().family == 0 ? call.Pass() : Option(call, socket());
    default:
      return std::nullopt;
  }
}

}  // namespace weft::lockstep
