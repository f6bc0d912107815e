// What `expect`, `expect no` and `expect count` can look for in the history.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/language/arguments.h"
#include "scenarios/runner/history.h"
#include "scenarios/runner/run.h"

namespace weft::scenarios {

struct Pattern {
  std::string text;  // As the scenario wrote it.
  std::function<bool(const History::Entry&)> matches;
  // Counts the matches by an index of the history. Null if it has none.
  std::function<size_t(History&)> count;
  // Lines that help to see why nothing matched; for that one of `ids`, unless it is null.
  std::function<std::vector<std::string>(Run&, const Application* id)> explain;
  // The IDs that it is about, if it names any, and which of them an entry that matches is about.
  std::optional<IdSelector> ids;
  std::function<Application*(const History::Entry&)> id_of;
  // Whether only an ID's present connection counts, where a line asks for a match.
  bool is_about_present_use = false;
  std::optional<mad::MadType> mad_type;
  // Gives the name of `as=` to the match. Null without one.
  std::function<void(Run&, const History::Entry&)> bind;
};

// Each takes the rest of the statement. `as` is the `as=` of a plain `expect`, or null.
Pattern ReadMadPattern(Arguments& arguments, const Argument* as);
Pattern ReadEventPattern(Arguments& arguments, const Argument* as);
Pattern ReadStalePattern(Arguments& arguments, const Argument* as);
Pattern ReadLogPattern(Arguments& arguments, const Argument* as);

}  // namespace weft::scenarios
