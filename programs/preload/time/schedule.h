// All that is left to chance in a program: the order of its threads, and its random bytes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::lockstep {

// SplitMix64, as in sim/, which a preloaded library cannot link.
class Chance {
 public:
  constexpr explicit Chance(uint64_t seed = 0) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  uint64_t Below(uint64_t bound) { return Next() % bound; }
  // Never, if `times` is 0.
  bool OnceIn(uint64_t times) { return times != 0 && Below(times) == 0; }

  void Fill(void* bytes, size_t size) {
    for (size_t at = 0; at < size; ++at) static_cast<uint8_t*>(bytes)[at] = Next();
  }

 private:
  uint64_t state_;
};

// Each seed has rates of its own, since frequent switches reach some races and hide others.
struct Schedule {
  static Schedule Plain(uint64_t seed) { return {Chance(seed)}; }
  static Schedule Disturbed(uint64_t seed) {
    Schedule schedule{Chance(seed), /*is_disturbed=*/true};
    Chance& chance = schedule.chance;
    schedule.switches_at_locks = chance.OnceIn(2);
    schedule.preempt_once_in = chance.OnceIn(4) ? 0 : uint64_t{2} << chance.Below(6);
    schedule.stall_once_in = chance.OnceIn(4) ? 0 : uint64_t{8} << chance.Below(7);
    schedule.stall_after_timeout_once_in = chance.OnceIn(4) ? 0 : 6;
    return schedule;
  }

  // From 1 us to 4 ms; each power of two is as likely.
  int64_t DrawStall() {
    const uint64_t least = uint64_t{1000} << chance.Below(12);
    return static_cast<int64_t>(least + chance.Below(least));
  }

  Chance chance;
  bool is_disturbed = false;
  bool switches_at_locks = false;
  uint64_t preempt_once_in = 0;
  uint64_t stall_once_in = 0;
  // What a thread does when its time is up races with whoever cancels that, and is over in a few
  // switch points, which an even rate would seldom hit.
  uint64_t stall_after_timeout_once_in = 0;
};

}  // namespace weft::lockstep
