// A node's clock, timers, seed and event sink: with Transport, all that the CM and SM know of the
// world. Everything runs on one thread.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/strings/string_view.h"
#include "mad/events.h"
#include "mad/support/time.h"

namespace weft::mad {

class Env;

// Cancels when it is destroyed or assigned to, which its own callback may do. The Env must
// outlive it.
class [[nodiscard]] Timer {
 public:
  Timer() = default;
  Timer(Timer&& other) noexcept
      : env_(std::exchange(other.env_, nullptr)), id_(other.id_), due_(other.due_) {}
  Timer& operator=(Timer&& other) noexcept;
  ~Timer() { Cancel(); }

  // False once its callback has begun.
  bool pending() const;
  Time due() const { return due_; }
  void Cancel();

 private:
  friend class Env;
  Timer(Env* env, uint64_t id, Time due) : env_(env), id_(id), due_(due) {}

  Env* env_ = nullptr;
  uint64_t id_ = 0;
  Time due_;
};

class Env {
 public:
  using Callback = absl::AnyInvocable<void()>;

  virtual ~Env() = default;

  virtual Time Now() const = 0;

  // A number that depends on the run's seed, this node, how often it has booted, and `purpose`.
  virtual uint64_t Seed(absl::string_view purpose) const = 0;

  virtual void Emit(EventBody body) = 0;

  // Runs `callback` after `delay`, and never inside this call. Timers that are due together run
  // in the order in which they were started. `name` is a constant; a TimerFired event carries it,
  // unless it is empty.
  Timer After(absl::string_view name, Duration delay, Callback callback) {
    const Time due = Now() + delay;
    return {this, StartTimer(name, due, std::move(callback)), due};
  }

  void Log(Severity severity, absl::string_view component, std::string text) {
    Emit(Logged{severity, component, std::move(text)});
  }

 private:
  friend class Timer;

  // An ID is never used twice, so cancelling a timer that has fired does nothing.
  virtual uint64_t StartTimer(absl::string_view name, Time due, Callback callback) = 0;
  virtual bool IsTimerPending(uint64_t id) const = 0;
  virtual void CancelTimer(uint64_t id) = 0;
};

inline Timer& Timer::operator=(Timer&& other) noexcept {
  if (this != &other) {
    Cancel();
    env_ = std::exchange(other.env_, nullptr);
    id_ = other.id_;
    due_ = other.due_;
  }
  return *this;
}

inline bool Timer::pending() const { return env_ != nullptr && env_->IsTimerPending(id_); }

inline void Timer::Cancel() {
  if (env_ != nullptr) std::exchange(env_, nullptr)->CancelTimer(id_);
}

}  // namespace weft::mad
