#include "hca_model/host_env.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/random.h"

namespace weft::hca_model {

HostEnv::~HostEnv() {
  // A callback that owns a Timer cancels it as it dies, and must find a whole table then.
  const auto left = std::exchange(timers_, {});
  for (const auto& [id, timer] : left) fabric_.queue().Cancel(timer.ticket);
}

uint64_t HostEnv::Seed(absl::string_view purpose) const {
  return sim::DeriveSeed(fabric_.seed(),
                         absl::StrCat("node ", node_.value(), " boot ", boot_count_, " ", purpose));
}

uint64_t HostEnv::StartTimer(absl::string_view name, Time due, Callback callback) {
  const uint64_t id = ++last_timer_id_;
  const sim::EventQueue::Ticket ticket =
      fabric_.queue().At(due, [this, id] { backlog_.RunOrHold([this, id] { Fire(id); }); });
  timers_.emplace(id, LiveTimer{name, std::move(callback), ticket});
  return id;
}

void HostEnv::CancelTimer(uint64_t id) {
  if (const auto timer = timers_.extract(id)) fabric_.queue().Cancel(timer.mapped().ticket);
}

void HostEnv::Fire(uint64_t id) {
  const auto timer = timers_.extract(id);
  if (!timer) return;
  if (!timer.mapped().name.empty()) fabric_.Emit(node_, mad::TimerFired{timer.mapped().name});
  timer.mapped().callback();
}

}  // namespace weft::hca_model
