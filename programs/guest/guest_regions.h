// The memory that a guest has registered with its adapter.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "hca_model/memory/key_table.h"
#include "programs/guest/driver/frames.h"
#include "programs/guest/guest_memory.h"

namespace weft::programs {

class GuestRegions {
 public:
  // `keys` must outlive it.
  GuestRegions(hca_model::KeyTable& keys, std::shared_ptr<GuestMemory> memory)
      : keys_(keys), memory_(std::move(memory)), first_domain_(keys.NewDomain().value() << 32) {}
  GuestRegions(const GuestRegions&) = delete;
  GuestRegions& operator=(const GuestRegions&) = delete;
  ~GuestRegions();

  // No number of the guest's names a domain of other software on the adapter.
  hca_model::ProtectionDomain Domain(uint32_t number) const {
    return hca_model::ProtectionDomain(first_domain_ | number);
  }

  // Returns the key.
  absl::StatusOr<uint32_t> Register(const weft_region& region, std::vector<uint32_t> pages);
  absl::Status Deregister(uint32_t key);
  // What a fast registration under `key` asks of the adapter.
  hca_model::WindowBinding BindingOf(uint32_t key, const weft_region& region,
                                     std::vector<uint32_t> pages) const;

 private:
  absl::StatusOr<uint32_t> NewKey(const weft_region& region, std::vector<uint32_t> pages);

  hca_model::KeyTable& keys_;
  const std::shared_ptr<GuestMemory> memory_;
  const uint64_t first_domain_;
  std::set<uint32_t> held_;
};

}  // namespace weft::programs
