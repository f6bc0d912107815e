// Shows `ib0` to programs that ask the kernel by netlink, as `ip addr` does.
//
// Every request still reaches the kernel. Our answer comes before the kernel's if the request is
// about all interfaces, and in its place if it is about one of ours.
#include <arpa/inet.h>
#include <endian.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "programs/preload/rdma/hook.h"
#include "programs/preload/rdma/interfaces.h"

namespace weft::dropin {
namespace {

constexpr int kFirstInterfaceIndex = 1'000'000;  // Past any that the machine has.

struct OwedAnswer {
  int socket = -1;
  std::string messages;
  bool replaces_the_kernels = false;
};

// It is made when a thread first asks about interfaces.
constinit thread_local OwedAnswer* owed = nullptr;

// Nothing unless it is a socket of NETLINK_ROUTE.
std::optional<uint32_t> RoutePortOf(int socket) {
  const KeptErrno kept;
  sockaddr_nl address{};
  int protocol = -1;
  socklen_t address_size = sizeof(address);
  socklen_t protocol_size = sizeof(protocol);
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &address_size);
  getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &protocol_size);
  if (address.nl_family != AF_NETLINK || protocol != NETLINK_ROUTE) return std::nullopt;
  return address.nl_pid;
}

std::string Attribute(uint16_t type, std::string_view value) {
  std::string bytes(BytesOf(rtattr{static_cast<uint16_t>(RTA_LENGTH(value.size())), type}));
  bytes.append(value).resize(RTA_SPACE(value.size()));
  return bytes;
}

// The name that an RTM_GETLINK asks about, if it gives one.
std::string NameIn(std::string_view request) {
  for (size_t at = NLMSG_SPACE(sizeof(ifinfomsg)); at + sizeof(rtattr) <= request.size();) {
    const auto attribute = StructAt<rtattr>(request, at);
    const std::string_view rest = request.substr(at + sizeof(rtattr));
    if (attribute.rta_type == IFLA_IFNAME) return std::string(rest.substr(0, rest.find('\0')));
    at += RTA_ALIGN(std::max<size_t>(attribute.rta_len, sizeof(rtattr)));
  }
  return "";
}

std::string DescribeLink(const Interface& port, int index, const std::string& name) {
  constexpr uint32_t kIpoibMtu = 2044;
  constexpr uint32_t kQueueLength = 256;
  // These are in <linux/if.h>, which clashes with libc's header.
  constexpr unsigned kLowerUp = 1U << 16;
  constexpr uint8_t kOperDown = 2;
  constexpr uint8_t kOperUp = 6;
  const bool is_up = port.is_active != 0;
  const unsigned flags = IFF_UP | IFF_MULTICAST | (is_up ? IFF_RUNNING | kLowerUp : 0);
  // IPoIB's address is a QPN and the GID, and we have no such QP.
  std::string hardware_address(sizeof(uint32_t), '\0');
  hardware_address.append(BytesOf(htobe64(port.gid_prefix))).append(BytesOf(htobe64(port.guid)));
  return std::string(BytesOf(
             ifinfomsg{.ifi_type = ARPHRD_INFINIBAND, .ifi_index = index, .ifi_flags = flags})) +
         Attribute(IFLA_IFNAME, name + '\0') + Attribute(IFLA_ADDRESS, hardware_address) +
         Attribute(IFLA_MTU, BytesOf(kIpoibMtu)) + Attribute(IFLA_TXQLEN, BytesOf(kQueueLength)) +
         Attribute(IFLA_OPERSTATE, BytesOf(is_up ? kOperUp : kOperDown));
}

std::string DescribeAddress(const Interface& port, int index, const std::string& name) {
  const in_addr_t address = htonl(port.address);
  return std::string(BytesOf(ifaddrmsg{AF_INET, std::popcount(kNetmask), IFA_F_PERMANENT,
                                       RT_SCOPE_UNIVERSE, static_cast<uint32_t>(index)})) +
         Attribute(IFA_ADDRESS, BytesOf(address)) + Attribute(IFA_LOCAL, BytesOf(address)) +
         Attribute(IFA_LABEL, name + '\0');
}

OwedAnswer AnswerTo(std::string_view request, int socket, uint32_t netlink_port) {
  const auto header = StructAt<nlmsghdr>(request);
  // Both kinds of request begin with the family, and have the index in the same place.
  const auto about = StructAt<ifaddrmsg>(request, sizeof(header));
  const bool is_about_links = header.nlmsg_type == RTM_GETLINK;
  const bool is_dump = (header.nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
  const std::string wanted_name = is_about_links ? NameIn(request) : "";
  OwedAnswer answer{socket};
  const auto add = [&](uint16_t type, std::string_view body) {
    answer.messages
        .append(BytesOf(nlmsghdr{static_cast<uint32_t>(NLMSG_LENGTH(body.size())), type,
                                 static_cast<uint16_t>(is_dump ? NLM_F_MULTI : 0), header.nlmsg_seq,
                                 netlink_port}))
        .append(body);
  };

  const std::vector<Interface> ports = AskForInterfaces();
  for (size_t number = 0; number < ports.size(); ++number) {
    const int index = kFirstInterfaceIndex + static_cast<int>(number);
    const std::string name = InterfaceName(number);
    const bool is_named = std::cmp_equal(about.ifa_index, index) || wanted_name == name;
    if (!is_named && !(is_dump && about.ifa_index == 0)) continue;
    answer.replaces_the_kernels = is_named;
    if (is_about_links && about.ifa_family != AF_BRIDGE) {
      add(RTM_NEWLINK, DescribeLink(ports[number], index, name));
    } else if (about.ifa_family == AF_UNSPEC || about.ifa_family == AF_INET) {
      add(RTM_NEWADDR, DescribeAddress(ports[number], index, name));
    }
  }
  if (!answer.replaces_the_kernels) return answer;
  if (is_dump) add(NLMSG_DONE, BytesOf(0));
  if (!is_dump && (header.nlmsg_flags & NLM_F_ACK) != 0) {
    add(NLMSG_ERROR, BytesOf(nlmsgerr{0, header}));
  }
  return answer;
}

// `sent` is what the call has returned, so the bytes are known to be there.
ssize_t AfterSending(int socket, const void* bytes, size_t size, ssize_t sent) {
  if (std::cmp_less(sent, size) || size < NLMSG_SPACE(sizeof(ifaddrmsg))) return sent;
  const std::string_view request(static_cast<const char*>(bytes), size);
  const uint16_t type = StructAt<nlmsghdr>(request).nlmsg_type;
  if (type != RTM_GETLINK && type != RTM_GETADDR) return sent;
  if (const std::optional<uint32_t> port = RoutePortOf(socket)) {
    delete std::exchange(owed, new OwedAnswer(AnswerTo(request, socket, *port)));
  }
  return sent;
}

}  // namespace

WEFT_HOOK(ssize_t, send, (int socket, const void* bytes, size_t size, int flags)) {
  return AfterSending(socket, bytes, size, WEFT_NEXT(send)(socket, bytes, size, flags));
}

WEFT_HOOK(ssize_t, sendmsg, (int socket, const msghdr* message, int flags)) {
  const ssize_t sent = WEFT_NEXT(sendmsg)(socket, message, flags);
  if (sent < 0 || message->msg_iovlen != 1) return sent;
  return AfterSending(socket, message->msg_iov->iov_base, message->msg_iov->iov_len, sent);
}

WEFT_HOOK(ssize_t, recvmsg, (int socket, msghdr* message, int flags)) {
  if (owed == nullptr || owed->socket != socket || owed->messages.empty() || !RoutePortOf(socket) ||
      message->msg_iovlen != 1) {
    return WEFT_NEXT(recvmsg)(socket, message, flags);
  }
  const size_t size = owed->messages.size();
  const size_t copied = owed->messages.copy(static_cast<char*>(message->msg_iov->iov_base),
                                            message->msg_iov->iov_len);
  const sockaddr_nl kernel{AF_NETLINK};
  if (message->msg_name != nullptr) {
    BytesOf(kernel).copy(static_cast<char*>(message->msg_name), message->msg_namelen);
    message->msg_namelen = sizeof(kernel);
  }
  message->msg_controllen = 0;
  message->msg_flags = copied < size ? MSG_TRUNC : 0;
  if ((flags & MSG_PEEK) == 0) {
    if (owed->replaces_the_kernels) recv(socket, nullptr, 0, MSG_DONTWAIT);
    delete std::exchange(owed, nullptr);
  }
  return static_cast<ssize_t>((flags & MSG_TRUNC) != 0 ? size : copied);
}

}  // namespace weft::dropin
