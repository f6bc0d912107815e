// The rules of a run: how often each was judged and excused, and the first that was broken.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "mad/events.h"
#include "scenarios/invariants/rule_count.h"
#include "traces/text/event_formatter.h"

namespace weft::scenarios {

struct Violation {
  std::string text;    // For the user. It names the rule.
  mad::EventId event;  // The one that broke it, if one did.
};

class Verdicts {
 public:
  // `formatter` must outlive it.
  explicit Verdicts(const traces::EventFormatter& formatter) : formatter_(formatter) {}

  // In the order in which the rules were made.
  std::vector<RuleCount> counts() const { return {counts_.begin(), counts_.end()}; }

  // The first one. Later ones often only follow from it.
  const std::optional<Violation>& violation() const { return violation_; }

 private:
  friend class Rule;

  const traces::EventFormatter& formatter_;
  std::deque<RuleCount> counts_;
  std::optional<Violation> violation_;
};

// A checker holds one of these for each of its rules, and gives it one verdict for each occasion.
class Rule {
 public:
  // `verdicts` must outlive it, and `name` must be a constant. The name of a check of our own
  // internals starts with "internal_".
  Rule(Verdicts& verdicts, absl::string_view name)
      : verdicts_(verdicts), count_(verdicts.counts_.emplace_back(RuleCount{name})) {}

  absl::string_view name() const { return count_.name; }

  void Pass() { ++count_.judged; }
  void Excuse() { ++count_.excused; }
  // `problem` says what is wrong, as a sentence with no full stop. Lines after its first are
  // indented details.
  void Break(const mad::Event& event, absl::string_view problem);
  void Break(absl::string_view problem, mad::EventId blamed = {});

  // Passes if it `holds`. Otherwise it is excused if `is_excused`, and else broken.
  void Judge(bool holds, const mad::Event& event, absl::string_view problem,
             bool is_excused = false) {
    if (holds) return Pass();
    is_excused ? Excuse() : Break(event, problem);
  }

 private:
  Verdicts& verdicts_;
  RuleCount& count_;
};

}  // namespace weft::scenarios
