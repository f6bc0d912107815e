#include "programs/time/wall_clock_pacer.h"

#include <algorithm>
#include <utility>

#include "absl/time/time.h"

namespace weft::programs {

Handle WallClockPacer::Watch(int fd, int16_t events, std::function<void()> on_ready) {
  watchers_.emplace(++last_id_, Watcher{{fd, events}, std::move(on_ready)});
  return Handle([this, id = last_id_] { watchers_.erase(id); });
}

void WallClockPacer::AwaitStep(Time deadline) {
  while (true) {
    const Time due = std::min(queue_.NextTime().value_or(deadline), deadline);
    if (due <= polled_at_) return;
    const bool ready = !Poll(std::max(due - WallTime(), Duration::zero())).empty();
    polled_at_ = WallTime();
    if (ready) dispatch_ = queue_.At(polled_at_, [this] { Dispatch(); });
  }
}

std::vector<uint64_t> WallClockPacer::Poll(Duration timeout) const {
  std::vector<pollfd> wanted;
  wanted.reserve(watchers_.size());
  for (const auto& [id, watcher] : watchers_) wanted.push_back(watcher.wanted);
  const timespec limit = absl::ToTimespec(absl::FromChrono(timeout));
  std::vector<uint64_t> ready;
  if (ppoll(wanted.data(), wanted.size(), &limit, nullptr) <= 0) return ready;
  auto result = wanted.begin();
  for (const auto& [id, watcher] : watchers_) {
    if ((result++)->revents != 0) ready.push_back(id);
  }
  return ready;
}

void WallClockPacer::Dispatch() {
  for (const uint64_t id : Poll(Duration::zero())) {
    const auto found = watchers_.find(id);
    if (found == watchers_.end()) continue;
    queue_.set_cause(0);
    const std::function<void()> on_ready = found->second.on_ready;
    on_ready();
  }
}

}  // namespace weft::programs
