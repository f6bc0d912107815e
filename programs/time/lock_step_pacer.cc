#include "programs/time/lock_step_pacer.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <utility>

namespace weft::programs {
namespace {

constexpr Duration kLongestOversight = std::chrono::microseconds(4);

}  // namespace

LockStepPacer::LockStepPacer(sim::EventQueue& queue)
    : queue_(queue), all_waits_(epoll_create1(EPOLL_CLOEXEC)) {}

Handle LockStepPacer::Watch(int fd, int16_t events, std::function<void()> on_ready) {
  watchers_.emplace(++last_id_, Watcher{{fd, events}, std::move(on_ready)});
  return Handle([this, id = last_id_] { watchers_.erase(id); });
}

Handle LockStepPacer::AddProgram(int waits, std::function<void(Change)> on_change) {
  programs_.emplace(++last_id_, std::move(on_change));
  epoll_event event{EPOLLIN | EPOLLET, {.u64 = last_id_}};
  epoll_ctl(all_waits_.get(), EPOLL_CTL_ADD, waits, &event);
  return Handle([this, waits, id = last_id_] {
    epoll_ctl(all_waits_.get(), EPOLL_CTL_DEL, waits, nullptr);
    programs_.erase(id);
  });
}

// Any step may have written to a program, but steps are too many for a look after each.
void LockStepPacer::AwaitStep(Time deadline) {
  deadline_ = deadline;
  const Time next = queue_.NextTime().value_or(Time::max());
  if (programs_.empty() || next == queue_.now()) return;
  if (next > std::min(deadline, last_look_ + kLongestOversight)) TellProgramsOfDescriptors();
}

void LockStepPacer::OnMemoryWritten() {
  for (const auto& [id, on_change] : programs_) on_change(Change::kMemory);
}

Time LockStepPacer::QuietUntil() {
  TellProgramsOfDescriptors();
  return std::min(queue_.NextTime().value_or(deadline_), deadline_);
}

void LockStepPacer::TellProgramsOfDescriptors() {
  last_look_ = queue_.now();
  std::array<epoll_event, 64> events;
  std::vector<uint64_t> ids;
  for (int count = events.size(); count == std::ssize(events);) {
    count = TEMP_FAILURE_RETRY(epoll_wait(all_waits_.get(), events.data(), events.size(), 0));
    for (int index = 0; index < count; ++index) ids.push_back(uint64_t{events[index].data.u64});
  }
  std::ranges::sort(ids);
  for (const uint64_t id : ids) programs_.at(id)(Change::kDescriptors);
}

void LockStepPacer::Dispatch() {
  // Each round reads some of what a finite turn has written, so this is never reached in earnest.
  constexpr int kMostRounds = 10'000;
  for (int round = 0; round < kMostRounds; ++round) {
    polled_.clear();
    polled_ids_.clear();
    for (const auto& [id, watcher] : watchers_) {
      polled_.push_back(watcher.wanted);
      polled_ids_.push_back(id);
    }
    if (TEMP_FAILURE_RETRY(poll(polled_.data(), polled_.size(), 0)) <= 0) return;
    for (size_t index = 0; index < polled_.size(); ++index) {
      if (polled_[index].revents == 0) continue;
      const auto found = watchers_.find(polled_ids_[index]);
      if (found == watchers_.end()) continue;
      const std::function<void()> on_ready = found->second.on_ready;
      on_ready();
    }
  }
}

void LockStepPacer::DispatchInNextStep() {
  if (!queue_.IsPending(dispatch_)) dispatch_ = queue_.At(queue_.now(), [this] { Dispatch(); });
}

}  // namespace weft::programs
