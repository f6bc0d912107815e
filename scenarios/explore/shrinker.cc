#include "scenarios/explore/shrinker.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mad/support/text.h"
#include "scenarios/explore/variations.h"
#include "scenarios/language/syntax.h"

namespace weft::scenarios {
namespace {

// Returns simpler values to try in the place of `text`, simplest first.
std::vector<std::string> SimplerValues(const std::string& text) {
  std::vector<std::string> values;
  if (const absl::StatusOr<Duration> duration = ParseDuration(text); duration.ok()) {
    for (Duration round(1000); round < *duration; round *= 10)
      values.push_back(FormatDuration(round));
  } else if (const std::optional<uint64_t> number = ParseNumber(text)) {
    for (const uint64_t lower : {uint64_t{1}, uint64_t{2}, *number / 2, *number - 1}) {
      if (lower < *number && !absl::StartsWith(text, "0x")) values.push_back(absl::StrCat(lower));
    }
  }
  return values;
}

// Returns the lines that differ from `line` in one thing, simplest first.
std::vector<std::string> SimplerLines(const std::string& line) {
  const absl::StatusOr<proto::Statement> statement = ParseStatement(line);
  if (line.empty() || !statement.ok()) return {};
  std::vector<std::string> lines;
  const auto add = [&](absl::FunctionRef<void(proto::Statement&)> edit) {
    proto::Statement copy = *statement;
    edit(copy);
    lines.push_back(PrintStatement(copy));
  };
  for (int at = 0; at < statement->options_size(); ++at) {
    const proto::Option& option = statement->options(at);
    if (option.key() == "optional" || option.key() == "on") continue;
    if (option.key() != "by") {
      add([&](proto::Statement& s) { s.mutable_options()->DeleteSubrange(at, 1); });
    }
    for (const std::string& value : SimplerValues(option.value().text())) {
      add([&](proto::Statement& s) { s.mutable_options(at)->mutable_value()->set_text(value); });
    }
  }
  if (HasWord(*statement, 0, "sleep")) {
    for (const std::string& value : SimplerValues(statement->words(1).text())) {
      lines.push_back("sleep " + value);
    }
  }
  return lines;
}

bool IsAddedLine(const proto::Statement& statement) { return statement.comment() == kAddedLine; }

class Shrinker {
 public:
  Shrinker(Plan failing, absl::FunctionRef<bool(const Plan&)> still_fails)
      : best_(std::move(failing)), still_fails_(still_fails) {}

  Plan Finish() {
    for (std::string before; before != best_.text;) {
      before = best_.text;
      DropLines();
      DropEarlierRequests();
      SimplifyFabric();
      MoveToLowerHosts();
      SimplifyOptions(/*drop_optional=*/false);
      SimplifyWords();
    }
    // This comes last, because a line that must succeed needs the lines before it to stay.
    SimplifyOptions(/*drop_optional=*/true);
    return std::move(best_);
  }

 private:
  int size() const { return best_.scenario->statements_size(); }
  const proto::Statement& statement(int index) const { return best_.scenario->statements(index); }

  // Keeps the result of `edit` if it is valid, new, and still fails.
  bool Attempt(absl::FunctionRef<void(proto::Scenario&)> edit) {
    proto::Scenario candidate = *best_.scenario;
    edit(candidate);
    if (!tried_.insert(PrintScenario(candidate)).second) return false;
    absl::StatusOr<Plan> plan = Plan::CheckWhatIsValid(std::move(candidate), best_.file);
    if (!plan.ok() || plan->text == best_.text || !still_fails_(*plan)) return false;
    best_ = *std::move(plan);
    return true;
  }

  void DropLines() {
    for (int chunk = std::max(size() / 2, 1); chunk > 0; chunk /= 2) {
      for (int end = size(); end > 0; end = std::min(end - chunk, size())) {
        const int start = std::max(end - chunk, 0);
        Attempt([&](proto::Scenario& s) {
          s.mutable_statements()->DeleteSubrange(start, end - start);
        });
      }
    }
  }

  // A listener's IDs are numbered as they come, so without one request the later ones move down.
  void DropEarlierRequests() {
    for (int index = size() - 1; index >= 0; index = std::min(index, size()) - 1) {
      Attempt([&](proto::Scenario& scenario) {
        scenario.mutable_statements()->DeleteSubrange(index, 1);
        ForEachValue(scenario, [](std::string& text) {
          std::vector<std::string> parts = absl::StrSplit(text, '.');
          const uint64_t member = parts.size() > 1 ? ParseNumber(parts[1]).value_or(0) : 0;
          if (member == 0) return;
          parts[1] = absl::StrCat(member - 1);
          text = absl::StrJoin(parts, ".");
        });
      });
    }
  }

  void SimplifyFabric() {
    for (int index = 0; index < size(); ++index) {
      if (statement(index).words_size() < 2 || statement(index).words(0).text() != "fabric")
        continue;
      const size_t nodes = best_.topology.nodes().size();
      for (size_t hosts = 1; hosts + 1 < nodes && hosts <= 4; ++hosts) {
        const std::string simpler =
            hosts == 1 ? "fabric pair" : absl::StrCat("fabric star hosts=", hosts);
        if (Attempt([&](proto::Scenario& s) {
              *s.mutable_statements(index) = *ParseStatement(simpler);
            }))
          return;
      }
      return;
    }
  }

  // Frees the higher hosts, so that a smaller fabric will do.
  void MoveToLowerHosts() {
    constexpr uint64_t kLowHosts = 4;
    std::set<uint64_t, std::greater<>> hosts;
    proto::Scenario copy = *best_.scenario;
    ForEachValue(copy, [&](std::string& text) {
      absl::string_view number = text;
      if (!absl::ConsumePrefix(&number, "host")) return;
      hosts.insert(ParseNumber(number.substr(0, number.find(':'))).value_or(0));
    });
    for (const uint64_t high : hosts) {
      for (uint64_t low = 0; low < std::min(high, kLowHosts); ++low) {
        if (Rename(absl::StrCat("host", high), absl::StrCat("host", low))) break;
      }
    }
  }

  bool Rename(const std::string& from, const std::string& to) {
    return Attempt([&](proto::Scenario& scenario) {
      ForEachValue(scenario, [&](std::string& text) {
        if (text == from || absl::StartsWith(text, from + ":")) text.replace(0, from.size(), to);
      });
    });
  }

  static void ForEachValue(proto::Scenario& scenario, absl::FunctionRef<void(std::string&)> visit) {
    for (proto::Statement& line : *scenario.mutable_statements()) {
      for (proto::Value& word : *line.mutable_words()) visit(*word.mutable_text());
      for (proto::Option& option : *line.mutable_options())
        visit(*option.mutable_value()->mutable_text());
    }
  }

  void SimplifyOptions(bool drop_optional) {
    for (int index = 0; index < size(); ++index) {
      for (int at = statement(index).options_size() - 1; at >= 0; --at) {
        if (index >= size() || at >= statement(index).options_size()) break;
        const proto::Option option = statement(index).options(at);
        // A run that ends in the last line does not show that the line itself would succeed.
        if (option.key() == "optional" && (!drop_optional || index == size() - 1)) continue;
        const auto options = [&](proto::Scenario& s) {
          return s.mutable_statements(index)->mutable_options();
        };
        if (Attempt([&](proto::Scenario& s) { options(s)->DeleteSubrange(at, 1); })) continue;
        for (const std::string& value : SimplerValues(option.value().text())) {
          if (Attempt(
                  [&](proto::Scenario& s) { options(s)->at(at).mutable_value()->set_text(value); }))
            break;
        }
      }
    }
  }

  // Shortens each `sleep`, the only statement that has a quantity as a word.
  void SimplifyWords() {
    for (int index = 0; index < size(); ++index) {
      if (statement(index).words_size() != 2) continue;
      for (const std::string& value : SimplerValues(statement(index).words(1).text())) {
        if (Attempt([&](proto::Scenario& s) {
              s.mutable_statements(index)->mutable_words(1)->set_text(value);
            })) {
          break;
        }
      }
    }
  }

  Plan best_;
  absl::FunctionRef<bool(const Plan&)> still_fails_;
  std::set<std::string> tried_;
};

}  // namespace

Plan Shrink(Plan failing, absl::FunctionRef<bool(const Plan&)> still_fails) {
  return Shrinker(std::move(failing), still_fails).Finish();
}

std::vector<std::string> ShrinkLines(
    std::vector<std::string> lines,
    absl::FunctionRef<bool(const std::vector<std::string>&)> still_fails) {
  const auto attempt = [&](std::string& line, std::string simpler) {
    std::swap(line, simpler);
    if (still_fails(lines)) return true;
    line = std::move(simpler);
    return false;
  };
  for (std::vector<std::string> before; before != lines;) {
    before = lines;
    // Lines go first, so that no run is spent on the options of one that is not needed.
    for (size_t index = lines.size(); index-- > 0;) {
      if (!lines[index].empty()) attempt(lines[index], "");
    }
    for (std::string& line : lines) {
      for (const std::string& simpler : SimplerLines(line)) {
        if (attempt(line, simpler)) break;
      }
    }
  }
  return lines;
}

Plan ShrinkAddedLines(Plan failing, absl::FunctionRef<bool(const Plan&)> still_fails) {
  const std::shared_ptr<const proto::Scenario> whole = failing.scenario;
  std::vector<std::string> added;
  for (const proto::Statement& statement : whole->statements()) {
    if (IsAddedLine(statement)) added.push_back(PrintStatement(statement));
  }
  // This run words the failure for the finding's own file, even if nothing can be left out.
  still_fails(failing);
  ShrinkLines(added, [&](const std::vector<std::string>& lines) {
    proto::Scenario scenario;
    auto next = lines.begin();
    for (const proto::Statement& statement : whole->statements()) {
      if (!IsAddedLine(statement)) {
        *scenario.add_statements() = statement;
      } else if (const std::string& line = *next++; !line.empty()) {
        *scenario.add_statements() = *ParseStatement(absl::StrCat(line, " ", kAddedLine));
      }
    }
    absl::StatusOr<Plan> plan = Plan::CheckWhatIsValid(std::move(scenario), failing.file);
    if (!plan.ok() || !still_fails(*plan)) return false;
    failing = *std::move(plan);
    return true;
  });
  return failing;
}

}  // namespace weft::scenarios
