// Which events are a fabric's daily work, and are folded away unless somebody asks for them.
#pragma once

#include "absl/strings/match.h"
#include "mad/events.h"

namespace weft::traces {

inline bool IsRoutine(const mad::Mad& mad) {
  const bool trap = mad.method() == mad::Method::kTrap || mad.method() == mad::Method::kTrapRepress;
  const bool handover =
      mad.method() == mad::Method::kSet && mad.attribute_id() == UMAD_SM_ATTR_SM_INFO;
  return mad.is_smp() && !trap && !handover;
}

// A sweep's phases, an idle ID's birth, and a QP's steps on its way to RTS.
inline bool IsRoutine(const mad::StateChanged& change) {
  if (change.subject == mad::Subject::kCmId) return change.from.empty() && change.to == "IDLE";
  if (change.subject != mad::Subject::kQp) return change.subject == mad::Subject::kSweep;
  return change.from.empty() || change.to == "INIT" || change.to == "RTR";
}

// Only a standby's missed polls are news. What others wait for shows in the MADs that they repeat.
inline bool IsRoutine(const mad::Waiting& waiting) {
  return waiting.subject != mad::Subject::kSm || waiting.missed == 0;
}

// An expectation changes nothing, and mostly runs after what it looks for.
inline bool IsRoutine(const mad::StatementRun& statement) {
  return absl::StartsWith(statement.text, "expect ") || statement.text == "mark";
}

}  // namespace weft::traces
