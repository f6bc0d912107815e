#include "hca_model/memory/key_table.h"

#include <utility>

namespace weft::hca_model {
namespace {

constexpr int kTagBits = 8;
constexpr uint32_t kTagMask = (1U << kTagBits) - 1;
constexpr uint32_t kLastKeyIndex = UINT32_MAX >> kTagBits;
constexpr unsigned kRemoteChanges = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr unsigned kRemoteAccess = kRemoteChanges | IBV_ACCESS_REMOTE_READ;

bool Covers(const Region& range, uint64_t address, uint64_t length) {
  const uint64_t offset = address - range.iova;
  return offset <= range.length && length <= range.length - offset;
}

// A peer may change only what the adapter itself may write.
bool MayGrant(unsigned access, const Region& region) {
  return (access & kRemoteChanges) == 0 || (region.access & IBV_ACCESS_LOCAL_WRITE) != 0;
}

}  // namespace

absl::StatusOr<uint32_t> KeyTable::Register(Region region) {
  if (region.length > UINT64_MAX - region.address || region.length > UINT64_MAX - region.iova) {
    return absl::InvalidArgumentError("the region runs past the end of memory");
  }
  if (!MayGrant(region.access, region)) {
    return absl::InvalidArgumentError("remote writes and atomics need local writes");
  }
  return Add(Kind::kRegion, std::move(region));
}

absl::StatusOr<uint32_t> KeyTable::AllocateWindow(ProtectionDomain domain, ibv_mw_type type) {
  return Add(type == IBV_MW_TYPE_1 ? Kind::kWindowType1 : Kind::kWindowType2, {.domain = domain});
}

absl::StatusOr<uint32_t> KeyTable::Add(Kind kind, Region range) {
  if (entries_.size() == kMostKeys) return absl::ResourceExhaustedError("no memory key is left");
  do {
    last_index_ = last_index_ % kLastKeyIndex + 1;
  } while (entries_.contains(last_index_));
  const uint32_t key = last_index_ << kTagBits;
  entries_.emplace(last_index_, Entry{kind, key, std::move(range)});
  return key;
}

absl::Status KeyTable::Free(uint32_t key) {
  Entry& entry = entries_.at(key >> kTagBits);
  if (entry.windows != 0) return absl::FailedPreconditionError("a window is bound to the region");
  Unbind(entry);
  entries_.erase(key >> kTagBits);
  return absl::OkStatus();
}

KeyTable::Entry* KeyTable::Lookup(uint32_t key, const KeyUser& user) {
  const auto found = entries_.find(key >> kTagBits);
  if (found == entries_.end()) return nullptr;
  Entry& entry = found->second;
  return entry.key == key && entry.range.domain == user.domain ? &entry : nullptr;
}

bool KeyTable::Bind(const WindowBinding& binding, const KeyUser& user) {
  // The provider does not keep the key of a window of type 2 up to date, so only the index counts.
  const auto found = entries_.find(binding.window_key >> kTagBits);
  if (found == entries_.end()) return false;
  Entry& window = found->second;
  if (window.kind == Kind::kRegion || window.range.domain != user.domain) return false;
  if (window.kind == Kind::kFastRegion) return RegisterFast(window, binding);
  const bool is_zero_based = (binding.access & IBV_ACCESS_ZERO_BASED) != 0;
  if (window.kind == Kind::kWindowType1 ? is_zero_based
                                        : window.region != nullptr || binding.length == 0) {
    return false;
  }
  Entry* region = Lookup(binding.region_key, user);
  if (binding.length != 0 && (region == nullptr || region->kind != Kind::kRegion ||
                              (region->range.access & IBV_ACCESS_MW_BIND) == 0 ||
                              !MayGrant(binding.access, region->range) ||
                              !Covers(region->range, binding.address, binding.length))) {
    return false;
  }

  Unbind(window);
  window.key = (window.key & ~kTagMask) | (binding.new_key & kTagMask);
  if (binding.length == 0) return true;
  window.range = {.domain = user.domain,
                  .space = region->range.space,
                  .address = region->range.address + (binding.address - region->range.iova),
                  .iova = is_zero_based ? 0 : binding.address,
                  .length = binding.length,
                  .access = binding.access & kRemoteAccess};
  window.region = region;
  window.qpn = user.qpn;
  ++region->windows;
  ++bound_windows_;
  return true;
}

bool KeyTable::RegisterFast(Entry& region, const WindowBinding& binding) {
  Region range{region.range.domain, binding.pages,  binding.offset,
               binding.address,     binding.length, binding.access};
  if (region.range.space != nullptr || range.space == nullptr || !MayGrant(range.access, range)) {
    return false;
  }
  region.key = (region.key & ~kTagMask) | (binding.new_key & kTagMask);
  region.range = std::move(range);
  return true;
}

bool KeyTable::Invalidate(uint32_t key, const KeyUser& user) {
  Entry* window = Lookup(key, user);
  if (window != nullptr && window->kind == Kind::kFastRegion) {
    window->range = {.domain = user.domain};
    return true;
  }
  if (window == nullptr || window->kind != Kind::kWindowType2) return false;
  Unbind(*window);
  return true;
}

void KeyTable::ForgetQp(Qpn qpn) {
  if (bound_windows_ == 0) return;
  for (auto& [index, entry] : entries_) {
    if (entry.kind == Kind::kWindowType2 && entry.qpn == qpn) Unbind(entry);
  }
}

void KeyTable::Unbind(Entry& window) {
  if (window.region == nullptr) return;
  --std::exchange(window.region, nullptr)->windows;
  --bound_windows_;
  window.range = {.domain = window.range.domain};
}

std::optional<Extent> KeyTable::Find(uint32_t key, const KeyUser& user, uint64_t address,
                                     uint64_t length, unsigned access) const {
  const auto found = entries_.find(key >> kTagBits);
  if (found == entries_.end()) return std::nullopt;
  const Entry& entry = found->second;
  const Region& range = entry.range;
  if (entry.key != key || range.domain != user.domain || range.space == nullptr ||
      (range.access & access) != access || !Covers(range, address, length)) {
    return std::nullopt;
  }
  const bool is_window = entry.kind == Kind::kWindowType1 || entry.kind == Kind::kWindowType2;
  if (is_window && (access & kRemoteAccess) == 0) return std::nullopt;
  if (entry.kind == Kind::kWindowType2 && entry.qpn != user.qpn) return std::nullopt;
  return Extent{range.space.get(), range.address + (address - range.iova)};
}

}  // namespace weft::hca_model
