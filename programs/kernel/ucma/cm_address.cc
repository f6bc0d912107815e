#include "programs/kernel/ucma/cm_address.h"

#include <endian.h>

#include <array>
#include <cstring>

#include "mad/wire/ip_addressing.h"
#include "programs/kernel/struct_bytes.h"

namespace weft::programs {
namespace {

// struct sockaddr_ib, which only librdmacm's headers declare.
struct SocketAddressIb {
  sa_family_t family;
  uint16_t p_key;
  uint32_t flow_info;
  std::array<uint8_t, 16> gid;
  uint64_t service_id;
  uint64_t service_id_mask;
  uint64_t scope_id;
};

constexpr uint64_t kMappedIpv4 = uint64_t{0xffff} << 32;
constexpr uint64_t kPortBits = 0xffff;

template <typename Struct>
uint16_t CopyAddress(const Struct& address, __kernel_sockaddr_storage& storage) {
  std::memcpy(&storage, &address, sizeof(address));
  return sizeof(address);
}

// Link-local scope, the signature, and the partition.
uint64_t IpGroupPrefix(uint16_t signature, PKey p_key) {
  return uint64_t{0xff12} << 48 | uint64_t{signature} << 32 |
         uint64_t{AsFullMember(p_key).value()} << 16;
}

}  // namespace

std::optional<CmAddress> CmAddress::Parse(const __kernel_sockaddr_storage& storage, size_t size) {
  if (storage.ss_family == AF_INET && size == sizeof(sockaddr_in)) {
    const auto given = StructAt<sockaddr_in>(BytesOf(storage));
    CmAddress address = OfIpv4(AF_INET, be32toh(given.sin_addr.s_addr));
    address.port = be16toh(given.sin_port);
    return address;
  }
  if (storage.ss_family == AF_INET6 && size == sizeof(sockaddr_in6)) {
    const auto given = StructAt<sockaddr_in6>(BytesOf(storage));
    return CmAddress{AF_INET6, mad::ReadGid(given.sin6_addr.s6_addr), be16toh(given.sin6_port)};
  }
  if (storage.ss_family != AF_IB || size != sizeof(SocketAddressIb)) return std::nullopt;
  const auto given = StructAt<SocketAddressIb>(BytesOf(storage));
  const uint64_t service = be64toh(given.service_id & given.service_id_mask);
  return CmAddress{AF_IB, mad::ReadGid(given.gid.data()), static_cast<uint16_t>(service),
                   service & ~kPortBits, PKey(be16toh(given.p_key))};
}

CmAddress CmAddress::Any(sa_family_t family) {
  return family == AF_INET ? OfIpv4(family, INADDR_ANY) : CmAddress{family};
}

CmAddress CmAddress::OfIpv4(sa_family_t family, uint32_t address) {
  return {family, Gid{0, Guid(kMappedIpv4 | address)}};
}

uint16_t CmAddress::WriteTo(__kernel_sockaddr_storage& storage) const {
  if (family == AF_INET) {
    return CopyAddress(sockaddr_in{AF_INET, htobe16(port), {htobe32(ipv4().value_or(0))}}, storage);
  }
  if (family == AF_INET6) {
    sockaddr_in6 address{AF_INET6, htobe16(port)};
    mad::WriteGid(address.sin6_addr.s6_addr, host);
    return CopyAddress(address, storage);
  }
  if (family != AF_IB) return 0;
  SocketAddressIb address{.family = AF_IB,
                          .p_key = htobe16(p_key.value()),
                          .service_id = htobe64(service_prefix | port),
                          .service_id_mask = UINT64_MAX};
  mad::WriteGid(address.gid.data(), host);
  return CopyAddress(address, storage);
}

bool CmAddress::is_any() const {
  if (const std::optional<uint32_t> address = ipv4()) {
    // Debian gives the machine's own name 127.0.1.1. No fabric has that network.
    return *address == INADDR_ANY || *address >> 16 == INADDR_LOOPBACK >> 16;
  }
  return host.prefix == 0 && host.guid.value() <= 1;
}

std::optional<uint32_t> CmAddress::ipv4() const {
  if (family == AF_IB || !mad::IsIpv4(host)) return std::nullopt;
  return static_cast<uint32_t>(host.guid.value());
}

Gid MgidOf(const CmAddress& address, uint16_t port_space, PKey p_key) {
  if (address.is_any()) return {};
  // An SA makes its own MGIDs with this signature, and they are given in IPv6 form.
  const bool is_from_sa = (address.host.prefix >> 32 & 0xfff0'ffff) == 0xff10'a01b;
  if (address.family == AF_IB || is_from_sa) return address.host;
  // Groups of the UDP space have a signature of their own, so that IPoIB never hears them.
  const uint16_t signature = port_space == RDMA_PS_UDP ? 0x01 : 0x1b;
  if (address.family == AF_INET) {
    return {IpGroupPrefix(0x4000 | signature, p_key),
            Guid(address.host.guid.value() & 0x0fff'ffff)};
  }
  return {IpGroupPrefix(0x6000 | signature, p_key) | (address.host.prefix & 0xffff),
          address.host.guid};
}

Gid BroadcastMgid(PKey p_key) { return {IpGroupPrefix(0x401b, p_key), Guid(UINT32_MAX)}; }

}  // namespace weft::programs
