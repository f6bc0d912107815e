// The codes of MTUs, rates and lifetimes, and what a request's selectors allow of them.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "scenarios/invariants/outside/sa/model_answer.h"

namespace weft::scenarios::reference {

// The valid codes of one quantity, from the least to the greatest.
class Scale {
 public:
  static Scale Mtus();
  static Scale Rates();  // By the data that they carry.
  static Scale Lifetimes();

  // -1 if the code is not valid.
  int RankOf(uint8_t code) const;
  // One that is not valid does not count.
  uint8_t Least(uint8_t a, uint8_t b) const;
  std::optional<uint8_t> GreatestUpTo(uint8_t limit,
                                      absl::FunctionRef<bool(uint8_t)> is_allowed) const;

 private:
  explicit Scale(absl::Span<const uint8_t> codes) : codes_(codes) {}

  absl::Span<const uint8_t> codes_;
};

struct Selection {
  bool is_valid() const;
  bool Allows(uint8_t offered) const;
  std::optional<uint8_t> BestUpTo(uint8_t limit) const;

  Scale scale;
  uint8_t selector = UMAD_SA_SELECTOR_LARGEST_AVAIL;
  uint8_t code = 0;
};

// Of a PathRecord, MultiPathRecord or MCMemberRecord. A value counts only with its selector.
struct Selections {
  template <typename Table, typename Record>
  Selections(const Question& question, const Table& table, const Record& wanted) {
    const auto read = [&](Selection& selection, const auto& selector, const auto& value) {
      if (!question.Names(selector, value)) return;
      selection.selector = wanted.Get(selector);
      selection.code = wanted.Get(value);
    };
    read(mtu, table.mtu_selector, table.mtu);
    read(rate, table.rate_selector, table.rate);
    read(life, table.packet_life_time_selector, table.packet_life_time);
  }

  bool are_valid() const { return mtu.is_valid() && rate.is_valid(); }

  Selection mtu{Scale::Mtus()};
  Selection rate{Scale::Rates()};
  Selection life{Scale::Lifetimes()};
};

template <typename Table, typename Record>
void StateExactly(const Table& table, Record& record, uint8_t mtu, uint8_t rate, uint8_t life) {
  for (const auto& selector :
       {table.mtu_selector, table.rate_selector, table.packet_life_time_selector}) {
    record.Set(selector, UMAD_SA_SELECTOR_EXACTLY);
  }
  record.Set(table.mtu, mtu).Set(table.rate, rate).Set(table.packet_life_time, life);
}

// The code of a port's active width and speed; 0 if it has none.
uint8_t RateOfPort(const SettledSubnet& subnet, fabric::PortRef port);

// The highest rate that `is_known`, that max_rate_enum allows, and that is above `rate` neither in
// its data nor in its name.
uint8_t LoweredRate(const SubnetOrders& orders, uint8_t rate,
                    absl::FunctionRef<bool(uint8_t)> is_known);
uint8_t LoweredRate(const SubnetOrders& orders, uint8_t rate);

}  // namespace weft::scenarios::reference
