#include "hca_model/memory/scatter_list.h"

#include <algorithm>

namespace weft::hca_model {

uint64_t LengthOf(const ScatterList& list) {
  uint64_t length = 0;
  for (const ibv_sge& entry : list) length += entry.length;
  return length;
}

bool MayAccess(const KeyTable& keys, const KeyUser& user, const ScatterList& list,
               unsigned access) {
  return std::ranges::all_of(list, [&](const ibv_sge& entry) {
    return entry.length == 0 || keys.Find(entry.lkey, user, entry.addr, entry.length, access);
  });
}

bool Gather(const KeyTable& keys, const KeyUser& user, const ScatterList& list,
            absl::Span<uint8_t> bytes) {
  for (const ibv_sge& entry : list) {
    if (entry.length == 0) continue;
    const std::optional<Extent> from = keys.Find(entry.lkey, user, entry.addr, entry.length, 0);
    if (!from || !from->space->Read(from->address, bytes.first(entry.length))) return false;
    bytes.remove_prefix(entry.length);
  }
  return true;
}

bool Scatter(const KeyTable& keys, const KeyUser& user, const ScatterList& list, uint64_t offset,
             absl::Span<const uint8_t> bytes) {
  for (const ibv_sge& entry : list) {
    const uint64_t skipped = std::min<uint64_t>(offset, entry.length);
    const uint64_t count = std::min<uint64_t>(entry.length - skipped, bytes.size());
    offset -= skipped;
    if (count == 0) continue;
    const std::optional<Extent> to =
        keys.Find(entry.lkey, user, entry.addr + skipped, count, IBV_ACCESS_LOCAL_WRITE);
    if (!to) return false;
    to->space->Write(to->address, bytes.first(count));
    bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace weft::hca_model
