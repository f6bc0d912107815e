// The IPv4 address of each adapter port. They lie in 127/8, so that the TCP connections which
// programs make beside their RDMA are real loopback traffic.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fabric/topology/topology.h"
#include "mad/umad/descriptor.h"

namespace weft::programs {

// Addresses are in host order. The ports are numbered from 127.N.0.1, in the order of the topology.
class IpAddresses {
 public:
  // Programs in virtual time have a network of their own, and so always get the first N.
  enum class Network : uint8_t { kTheMachines, kPrivate };

  // Takes for N the first number from 77 that no other running fabric has, so that their programs
  // never meet. A port has no address if none is free, or if it comes after the 65,534th.
  explicit IpAddresses(const fabric::Topology& topology, Network network = Network::kTheMachines);

  std::optional<uint32_t> Of(fabric::PortRef port) const;
  std::optional<fabric::PortRef> HolderOf(uint32_t address) const;
  bool IsInNetwork(uint32_t address) const;

 private:
  umad::Descriptor claim_;
  uint32_t network_ = 0;
  std::vector<fabric::PortRef> ports_;  // Sorted.
};

}  // namespace weft::programs
