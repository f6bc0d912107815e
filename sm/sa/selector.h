// Demands on an MTU, a rate or a packet lifetime: greater than, less than, exactly, or the best.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "mad/wire/field.h"
#include "mad/wire/mad.h"

namespace weft::sm::sa {

enum class Quantity : uint8_t { kMtu, kRate, kLifetime };

// Orders the codes of `quantity`, which for rates is not their own order. 0 if `code` means
// nothing.
uint32_t Magnitude(Quantity quantity, uint8_t code);

// The lesser of two codes; one that means nothing does not count.
uint8_t Lesser(Quantity quantity, uint8_t a, uint8_t b);

// The highest rate up to `limit` that is allowed, or else the lowest of all.
uint8_t HighestRate(uint8_t limit, absl::FunctionRef<bool(uint8_t)> is_allowed);

// Whether hosts that know the codes up to SaOptions::max_rate know `rate`.
bool IsWithinMaxRate(uint8_t rate, std::optional<int> max_rate);

struct Demand {
  // Whether its code means anything, where that matters.
  bool is_valid() const;
  bool IsMetBy(uint8_t offered) const;
  // The greatest code up to `limit` that meets it.
  std::optional<uint8_t> BestUpTo(uint8_t limit) const;

  Quantity quantity;
  uint8_t selector = UMAD_SA_SELECTOR_LARGEST_AVAIL;
  uint8_t code = 0;
};

// The three demands of a PathRecord or MCMemberRecord. As in OpenSM, a value counts only together
// with its selector.
struct Demands {
  template <typename Table, typename Record>
  Demands(const Table& table, const Record& wanted, uint64_t components) {
    const auto read = [&](Demand& demand, const auto& selector, const auto& value) {
      if ((components & selector.component) == 0 || (components & value.component) == 0) return;
      demand.selector = wanted.Get(selector);
      demand.code = wanted.Get(value);
    };
    read(mtu, table.mtu_selector, table.mtu);
    read(rate, table.rate_selector, table.rate);
    read(lifetime, table.packet_life_time_selector, table.packet_life_time);
  }

  bool are_valid() const { return mtu.is_valid() && rate.is_valid(); }

  Demand mtu{Quantity::kMtu};
  Demand rate{Quantity::kRate};
  Demand lifetime{Quantity::kLifetime};
};

// Writes the three as an answer gives them.
template <typename Table, typename Record>
void SetExactly(const Table& table, Record& record, uint8_t mtu, uint8_t rate, uint8_t lifetime) {
  record.Set(table.mtu_selector, UMAD_SA_SELECTOR_EXACTLY)
      .Set(table.mtu, mtu)
      .Set(table.rate_selector, UMAD_SA_SELECTOR_EXACTLY)
      .Set(table.rate, rate)
      .Set(table.packet_life_time_selector, UMAD_SA_SELECTOR_EXACTLY)
      .Set(table.packet_life_time, lifetime);
}

}  // namespace weft::sm::sa
