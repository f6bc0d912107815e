// The entries of the rxe provider's rings, to and from the adapter's requests and completions.
#pragma once

#include <rdma/ib_user_verbs.h>

#include <cstdint>
#include <map>

#include "absl/strings/string_view.h"
#include "hca_model/qp/work.h"

namespace weft::programs {

struct AddressHandle {
  std::shared_ptr<const hca_model::ProtectionDomain> domain;
  mad::Address address;
};
using AddressHandles = std::map<uint32_t, AddressHandle>;  // By handle.

uint32_t SendEntrySize(uint32_t scatter_entries, uint32_t inline_bytes);
uint32_t ReceiveEntrySize(uint32_t scatter_entries);

// `entry` has one of those sizes, and any bytes. One that makes no sense gives a request that
// fails. `handles` is null unless the QP is UD.
hca_model::SendWork ParseSendEntry(absl::string_view entry, const AddressHandles* handles);
hca_model::ReceiveWork ParseReceiveEntry(absl::string_view entry);

ib_uverbs_wc CompletionEntry(const hca_model::WorkCompletion& completion);

}  // namespace weft::programs
