#include "tests/support/fake_env.h"

#include <utility>

#include "sim/random.h"

namespace weft::test {

uint64_t FakeEnv::Seed(absl::string_view purpose) const { return sim::DeriveSeed(seed_, purpose); }

void FakeEnv::Emit(mad::EventBody body) {
  events_.push_back({.id = mad::EventId(++event_count_), .time = Now(), .body = std::move(body)});
}

void FakeEnv::RunUntilIdle() {
  while (queue_.RunNext()) {
  }
}

uint64_t FakeEnv::StartTimer(absl::string_view name, Time due, Callback callback) {
  return queue_.At(due, [this, name, callback = std::move(callback)]() mutable {
    if (!name.empty()) Emit(mad::TimerFired{name});
    callback();
  });
}

}  // namespace weft::test
