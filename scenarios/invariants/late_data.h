// The invariant that no QP takes data from an earlier incarnation of its peer unnoticed.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "scenarios/world/applications.h"
#include "scenarios/world/traffic.h"

namespace weft::scenarios {

class LateDataChecker {
 public:
  // Either is null if the scenario has no name for it.
  using Excuse = std::function<bool(const Application* receiver, const Application* sender)>;

  // All must outlive it.
  LateDataChecker(World& world, Applications& applications, const Traffic& traffic)
      : world_(world), applications_(applications), traffic_(traffic) {}

  // Judges what QPs have taken since the last call. Empty while the invariant holds.
  const std::string& Violation();

  // While it is set, what it returns true for has been noticed.
  void set_excuse(Excuse excuse) { excuse_ = std::move(excuse); }

 private:
  World& world_;
  Applications& applications_;
  const Traffic& traffic_;
  Excuse excuse_;
  size_t judged_ = 0;
  std::string violation_;
};

}  // namespace weft::scenarios
