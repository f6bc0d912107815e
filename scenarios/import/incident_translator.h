// Turns the incidents of an ordinary OpenSM log into lines that bring the same about.
#pragma once

#include <cstddef>
#include <string>

#include "scenarios/import/script.h"

namespace weft::scenarios {

class IncidentTranslator {
 public:
  // `script` must outlive this.
  explicit IncidentTranslator(Script& script) : script_(script) {}

  // Writes those that are not later than `time` and have not been written yet.
  void TranslateUpTo(Duration time);
  // Writes the rest, and what must hold after them.
  void Finish();

 private:
  void Translate(const Incident& incident);
  void StartOtherSm(const std::string& node, int priority);

  Script& script_;
  size_t next_ = 0;
  bool other_sm_runs_ = false;
};

}  // namespace weft::scenarios
