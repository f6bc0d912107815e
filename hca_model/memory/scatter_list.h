// Moves a message's bytes between the wire and the buffers that a work request names.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "hca_model/memory/key_table.h"

namespace weft::hca_model {

using ScatterList = std::vector<ibv_sge>;

uint64_t LengthOf(const ScatterList& list);

// Whether the keys give `user` that `access` to all of `list`. An empty entry needs no key.
bool MayAccess(const KeyTable& keys, const KeyUser& user, const ScatterList& list, unsigned access);

// Fills `bytes`, which are as long as `list`. False if a key or the memory refuses.
bool Gather(const KeyTable& keys, const KeyUser& user, const ScatterList& list,
            absl::Span<uint8_t> bytes);

// Writes `bytes` from `offset` on in `list`, which has room for them. False if a key refuses.
bool Scatter(const KeyTable& keys, const KeyUser& user, const ScatterList& list, uint64_t offset,
             absl::Span<const uint8_t> bytes);

}  // namespace weft::hca_model
