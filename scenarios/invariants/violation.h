// The first invariant that a run has broken.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "mad/events.h"
#include "traces/text/event_formatter.h"

namespace weft::scenarios {

class Violation {
 public:
  explicit Violation(const traces::EventFormatter& formatter) : formatter_(formatter) {}

  // Does nothing after the first time.
  void Report(const mad::Event& event, absl::string_view rule) {
    if (!text_.empty()) return;
    text_ = absl::StrCat(rule, "\n  ", formatter_.Line(event));
    event_ = event.id;
  }

  // Empty while all hold.
  const std::string& text() const { return text_; }
  mad::EventId event() const { return event_; }

 private:
  const traces::EventFormatter& formatter_;
  std::string text_;
  mad::EventId event_;
};

// What a scenario has done that excuses the CM or SM from some rules.
struct Excuses {
  int sms_started = 0;
  bool refused_sends = false;
  bool forged_smps = false;
  bool is_forging = false;  // What is being sent now is the scenario's own.
};

}  // namespace weft::scenarios
