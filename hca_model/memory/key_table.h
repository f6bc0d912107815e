// An adapter's memory regions and windows, and the checks that stand between a key and its bytes.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "hca_model/memory/address_space.h"
#include "mad/ids.h"

namespace weft::hca_model {

using ProtectionDomain = StrongInt<struct ProtectionDomainTag, uint64_t, Radix::kDecimal>;

struct Region {
  ProtectionDomain domain;
  std::shared_ptr<AddressSpace> space;
  uint64_t address = 0;  // In `space`.
  uint64_t iova = 0;     // What work requests call its first byte.
  uint64_t length = 0;
  unsigned access = 0;  // Of ibv_access_flags.
};

// What a BIND_MW request asks for.
struct WindowBinding {
  uint32_t window_key = 0;
  uint32_t new_key = 0;  // Only its low byte counts.
  uint32_t region_key = 0;
  uint64_t address = 0;
  uint64_t length = 0;
  unsigned access = 0;
  // For a fast registration, in place of `region_key`. The first byte is at `offset` in them.
  std::shared_ptr<AddressSpace> pages;
  uint64_t offset = 0;
};

// The QP on whose behalf a key is used.
struct KeyUser {
  ProtectionDomain domain;
  Qpn qpn;
};

// Bytes that a key has been found to allow. It is good until the table next changes.
struct Extent {
  AddressSpace* space = nullptr;
  uint64_t address = 0;
};

// A key is an index of 24 bits, and a byte that each binding of a window changes. A region's L_Key
// and R_Key are equal. Indexes count up, so that a stale key is refused for as long as can be.
class KeyTable {
 public:
  static constexpr uint32_t kMostKeys = 1U << 20;

  ProtectionDomain NewDomain() { return ProtectionDomain(++last_domain_); }

  // Both return the key, or RESOURCE_EXHAUSTED. INVALID_ARGUMENT for a range that wraps, and for
  // remote writes or atomics without local writes.
  absl::StatusOr<uint32_t> Register(Region region);
  absl::StatusOr<uint32_t> AllocateWindow(ProtectionDomain domain, ibv_mw_type type);
  // A region that is empty until Bind gives it pages, and again after Invalidate.
  absl::StatusOr<uint32_t> AllocateFastRegion(ProtectionDomain domain) {
    return Add(Kind::kFastRegion, {.domain = domain});
  }
  // Of a live region or window, whatever the key's low byte is now. FAILED_PRECONDITION for a
  // region that a window is bound to.
  absl::Status Free(uint32_t key);

  // Both are false, and change nothing, if the specification forbids it.
  bool Bind(const WindowBinding& binding, const KeyUser& user);
  bool Invalidate(uint32_t key, const KeyUser& user);
  // Invalidates the windows of type 2 that were bound through a QP that is going.
  void ForgetQp(Qpn qpn);

  // Nothing unless `key` gives `user` that `access` to all `length` bytes. No access flag means a
  // local read. A window allows only remote access.
  std::optional<Extent> Find(uint32_t key, const KeyUser& user, uint64_t address, uint64_t length,
                             unsigned access) const;

 private:
  enum class Kind : uint8_t { kRegion, kFastRegion, kWindowType1, kWindowType2 };

  struct Entry {
    Kind kind = Kind::kRegion;
    uint32_t key = 0;
    Region range;             // A window that is not bound has no `space`.
    Entry* region = nullptr;  // Of a bound window.
    Qpn qpn;                  // Of a bound window of type 2.
    uint32_t windows = 0;     // Of a region.
  };

  absl::StatusOr<uint32_t> Add(Kind kind, Region range);
  Entry* Lookup(uint32_t key, const KeyUser& user);
  static bool RegisterFast(Entry& region, const WindowBinding& binding);
  void Unbind(Entry& window);

  std::map<uint32_t, Entry> entries_;  // By index.
  uint32_t last_index_ = 0;
  uint32_t bound_windows_ = 0;
  uint64_t last_domain_ = 0;
};

}  // namespace weft::hca_model
