// The adapter, its ports and its QPs' attributes, in the structs of the kernel's interface.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>

#include <cstdint>

#include "fabric/fabric.h"
#include "mad/address.h"
#include "mad/verbs.h"

namespace weft::programs {

// Each limit is for one open device.
inline constexpr uint32_t kMostQueues = 16384;      // Of each kind.
inline constexpr uint32_t kMostObjects = 1U << 18;  // Of each other kind.
inline constexpr uint32_t kMostWorkRequests = (1U << 15) - 1;
inline constexpr uint32_t kMostCompletions = (1U << 22) - 1;
inline constexpr uint32_t kMostScatterEntries = 32;
inline constexpr uint32_t kMostInlineBytes = 1024;
inline constexpr uint32_t kMostMessageBytes = 1U << 30;
inline constexpr uint32_t kMostGroupsPerQp = 8192;
inline constexpr uint32_t kCompletionVectors = 8;

ib_uverbs_query_device_resp DeviceAttributes(const fabric::NodeSpec& spec);
ib_uverbs_query_port_resp PortAttributes(const fabric::Port& port);

// Nothing if one of its enums has a value that libibverbs does not define.
std::optional<mad::QpChange> QpChangeOf(const ib_uverbs_modify_qp& command);
// All but the capacities, `sq_sig_all` and `sq_draining`.
ib_uverbs_query_qp_resp QueryResponseOf(const ibv_qp_attr& attributes);
// For rdma_init_qp_attr.
ib_uverbs_qp_attr KernelFormOf(const mad::QpChange& change);

// The QPN and the Q_Key are left to each request.
mad::Address AddressOf(const ib_uverbs_ah_attr& attributes);

}  // namespace weft::programs
