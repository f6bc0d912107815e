// An address as rdma_cm takes it: IPv4, IPv6 or AF_IB.
#pragma once

#include <netinet/in.h>  // It must come before the kernel's headers.
#include <rdma/rdma_user_cm.h>

#include <cstdint>
#include <optional>

#include "mad/ids.h"

namespace weft::programs {

struct CmAddress {
  // Nothing unless `size` is that of the address's family.
  static std::optional<CmAddress> Parse(const __kernel_sockaddr_storage& storage, size_t size);
  // The wildcard of `family`, with no port.
  static CmAddress Any(sa_family_t family);
  // In `family`, which is AF_INET or AF_INET6.
  static CmAddress OfIpv4(sa_family_t family, uint32_t address);

  // Returns the size, which is 0 for AF_UNSPEC.
  uint16_t WriteTo(__kernel_sockaddr_storage& storage) const;

  // Whether it names no port: the wildcard, or the loopback address.
  bool is_any() const;
  // In host order; nothing unless it is an IPv4 address, plain or mapped.
  std::optional<uint32_t> ipv4() const;

  sa_family_t family = AF_UNSPEC;
  Gid host;  // An IP address as in mad/wire/ip_addressing.h, or for AF_IB a GID.
  uint16_t port = 0;
  // Of AF_IB alone. The low 16 bits of its service ID are `port`.
  uint64_t service_prefix = 0;
  PKey p_key;
};

// The group that an ID in that port space joins for `address`, by IPoIB's mapping. Zero asks the SA
// for a new one.
Gid MgidOf(const CmAddress& address, uint16_t port_space, PKey p_key);
// IPoIB's, whose attributes the other groups of the partition take.
Gid BroadcastMgid(PKey p_key);

}  // namespace weft::programs
