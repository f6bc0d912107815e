// An event of rdma_cm's, on its way to a program.
#pragma once

#include <cstdint>

#include "programs/kernel/ucma/cm_address.h"

namespace weft::programs {

// The values of enum rdma_cm_event_type, which only librdmacm's headers declare.
enum class CmEventType : uint8_t {
  kAddressResolved = 0,
  kAddressError = 1,
  kRouteResolved = 2,
  kRouteError = 3,
  kConnectRequest = 4,
  kConnectResponse = 5,
  kUnreachable = 7,
  kRejected = 8,
  kEstablished = 9,
  kDisconnected = 10,
  kDeviceRemoval = 11,
  kMulticastJoin = 12,
  kMulticastError = 13,
  kTimewaitExit = 15,
};

struct CmEvent {
  uint32_t owner = 0;       // The handle of the ID that it counts for; a request's is the listener.
  uint32_t membership = 0;  // The handle of the multicast join that it is about, if it is.
  rdma_ucm_event_resp response{};
};

}  // namespace weft::programs
