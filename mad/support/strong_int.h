// An integer with a meaning, so that a LID cannot be passed as a QPN.
#pragma once

#include <compare>
#include <utility>

namespace weft {

// How people write such a number.
enum class Radix { kDecimal, kHex };

template <typename Tag, typename Integer, Radix Base = Radix::kHex>
class StrongInt {
 public:
  using Rep = Integer;

  constexpr StrongInt() = default;
  constexpr explicit StrongInt(Rep value) : value_(value) {}

  constexpr Rep value() const { return value_; }

  friend constexpr bool operator==(StrongInt a, StrongInt b) { return a.value_ == b.value_; }
  friend constexpr std::strong_ordering operator<=>(StrongInt a, StrongInt b) {
    return a.value_ <=> b.value_;
  }

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, StrongInt number) {
    return Hash::combine(std::move(hash), number.value_);
  }

 private:
  Rep value_ = 0;
};

}  // namespace weft
