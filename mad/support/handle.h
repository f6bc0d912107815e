// A registration that ends when its holder lets go of it.
#pragma once

#include <utility>

#include "absl/functional/any_invocable.h"

namespace weft {

// Whatever issued a Handle must outlive it.
class [[nodiscard]] Handle {
 public:
  Handle() = default;
  explicit Handle(absl::AnyInvocable<void()> release) : release_(std::move(release)) {}
  Handle(Handle&& other) noexcept : release_(std::exchange(other.release_, nullptr)) {}
  Handle& operator=(Handle&& other) noexcept {
    if (this != &other) {
      Release();
      release_ = std::exchange(other.release_, nullptr);
    }
    return *this;
  }
  ~Handle() { Release(); }

  bool held() const { return release_ != nullptr; }

  void Release() {
    if (held()) std::exchange(release_, nullptr)();
  }

 private:
  absl::AnyInvocable<void()> release_;
};

}  // namespace weft
