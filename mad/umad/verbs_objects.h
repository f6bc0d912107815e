// Ownership of what libibverbs allocates.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace weft::umad {

struct VerbsDeleter {
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const { ibv_dealloc_pd(domain); }
  void operator()(ibv_comp_channel* channel) const { ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* cq) const { ibv_destroy_cq(cq); }
  void operator()(ibv_qp* qp) const { ibv_destroy_qp(qp); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(ibv_ah* handle) const { ibv_destroy_ah(handle); }
};

template <typename T>
using Owned = std::unique_ptr<T, VerbsDeleter>;

absl::StatusOr<Owned<ibv_context>> OpenDevice(const std::string& name);

// "cannot ACTION: " and what `error`, an errno, means. OK if it is 0.
absl::Status VerbsStatus(absl::string_view action, int error);

struct RegisteredBytes {
  // `access` is a set of ibv_access_flags.
  static absl::StatusOr<RegisteredBytes> Create(ibv_pd& domain, std::vector<uint8_t> bytes,
                                                unsigned access);

  uint64_t address() const { return reinterpret_cast<uintptr_t>(bytes.data()); }

  std::vector<uint8_t> bytes;
  Owned<ibv_mr> region;  // Null if there are no bytes.
};

}  // namespace weft::umad
