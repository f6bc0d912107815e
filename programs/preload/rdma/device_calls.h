// The program's side of /dev/infiniband/uverbsN and /dev/infiniband/rdma_cm.
#pragma once

#include <optional>
#include <string_view>

#include "programs/preload/protocol.h"

namespace weft::dropin {

// Nothing if `path` is neither. Otherwise what `open` returns, with errno set.
std::optional<int> OpenDevice(std::string_view path, int flags);

// Whether this process has opened one, or its parent had before it forked.
bool HasOpenedDevice();

// Whether `descriptor` is a verbs device of the fabric's.
bool IsVerbsDevice(int descriptor);

// Of the QP that has `handle` on a verbs device. Call it after posting.
QpFlags FlagsOfQp(int device, uint32_t handle);

}  // namespace weft::dropin
