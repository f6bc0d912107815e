#include "scenarios/statements/statements.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/language/scenario.pb.h"

namespace weft::scenarios {
namespace {

const std::vector<Verb>& AllVerbs() {
  static const auto& verbs = *[] {
    auto* all = new std::vector<Verb>;
    for (const auto list : {ApplicationVerbs, DataExpectations, DataVerbs, FaultVerbs, HistoryVerbs,
                            NodeVerbs, PortVerbs, ProgramVerbs, RcVerbs, RestoreVerbs, RouteVerbs,
                            SaVerbs, SmVerbs, StateVerbs, SubnetExpectations}) {
      const std::vector<Verb> some = list();
      all->insert(all->end(), some.begin(), some.end());
    }
    return all;
  }();
  return verbs;
}

// The words that may follow `start` ("" or "expect no ") in a verb.
std::vector<std::string> WordsAfter(absl::string_view start) {
  std::vector<std::string> words;
  if (start.empty()) words = {"title", "source", "fabric"};
  for (const Verb& verb : AllVerbs()) {
    if (!absl::StartsWith(verb.name, start)) continue;
    const absl::string_view rest = verb.name.substr(start.size());
    std::string word(rest.substr(0, rest.find(' ')));
    if (std::find(words.begin(), words.end(), word) == words.end())
      words.push_back(std::move(word));
  }
  return words;
}

// Null for the first words of a longer one, such as "expect".
const absl::flat_hash_map<absl::string_view, const Verb*>& VerbsByName() {
  static const auto& verbs = *[] {
    auto* by_name = new absl::flat_hash_map<absl::string_view, const Verb*>;
    for (const Verb& verb : AllVerbs()) {
      (*by_name)[verb.name] = &verb;
      for (size_t end = 0; (end = verb.name.find(' ', end + 1)) != absl::string_view::npos;)
        by_name->try_emplace(verb.name.substr(0, end), nullptr);
    }
    return by_name;
  }();
  return verbs;
}

// The verb, and how many words it has.
absl::StatusOr<std::pair<const Verb*, int>> FindVerb(const proto::Statement& statement) {
  std::string start;
  for (int count = 0; count < statement.words_size(); ++count) {
    const std::string word = absl::AsciiStrToLower(statement.words(count).text());
    const std::string name = start + word;
    const auto found = VerbsByName().find(name);
    if (found == VerbsByName().end()) {
      const std::vector<std::string> known = WordsAfter(start);
      std::string hint = DidYouMean(word, known);
      if (hint.empty() && count > 0)
        hint = absl::StrCat("; there are ", absl::StrJoin(known, ", "));
      return absl::InvalidArgumentError(
          absl::StrCat("unknown statement '", Printable(name), "'", hint));
    }
    if (found->second != nullptr) return std::pair(found->second, count + 1);
    start = name + " ";
  }
  return absl::InvalidArgumentError(absl::StrCat("'", absl::StripAsciiWhitespace(start),
                                                 "' needs one of ",
                                                 absl::StrJoin(WordsAfter(start), ", ")));
}

absl::StatusCode ReadExpectedCode(const Argument& fails) {
  constexpr auto kLastCode = static_cast<size_t>(absl::StatusCode::kUnauthenticated);
  if (!fails) return absl::StatusCode::kOk;
  std::array<std::string, kLastCode> names;
  for (size_t i = 0; i < names.size(); ++i) {
    names[i] = absl::StatusCodeToString(static_cast<absl::StatusCode>(i + 1));
  }
  const std::vector<absl::string_view> choices(names.begin(), names.end());
  return static_cast<absl::StatusCode>(fails.Choice(choices) + 1);
}

Step Expecting(absl::StatusCode expected, absl::string_view verb, Step call) {
  return [expected, verb, call = std::move(call)](Run& run) {
    const absl::Status actual = call(run);
    if (actual.code() == expected) return absl::OkStatus();
    const std::string outcome =
        actual.ok() ? "succeeded"
                    : absl::StrCat("failed with ", absl::StatusCodeToString(actual.code()), ": ",
                                   actual.message());
    if (expected == absl::StatusCode::kOk) return Failure(absl::StrCat(verb, " ", outcome));
    return Failure(absl::StrCat("expected ", verb, " to fail with ",
                                absl::StatusCodeToString(expected), "; it ", outcome));
  };
}

}  // namespace

absl::StatusOr<Step> Compile(const proto::Statement& statement, Scope& scope) {
  WEFT_ASSIGN_OR_RETURN(const auto found, FindVerb(statement));
  const Verb& verb = *found.first;
  Arguments arguments(statement, found.second, scope);
  const bool is_call = verb.kind == Verb::Kind::kCall;
  const auto expected =
      is_call ? ReadExpectedCode(arguments.Option("fails")) : absl::StatusCode::kOk;
  const bool optional = arguments.Option("optional").Flag();
  Step step = verb.read(arguments);
  if (absl::Status mistake = arguments.Finish(); !mistake.ok()) {
    // NOT_FOUND is a reference to an ID that has not come to be.
    if (!optional || !absl::IsNotFound(mistake)) return mistake;
    return [](Run&) { return absl::OkStatus(); };
  }
  if (is_call) step = Expecting(expected, verb.name, std::move(step));
  return [step = std::move(step), optional, waits = verb.kind == Verb::Kind::kWait](Run& run) {
    const absl::Status status = step(run);
    if (waits) run.history().NoteReturn();
    return optional ? absl::OkStatus() : status;
  };
}

std::vector<absl::string_view> VerbNames() {
  std::vector<absl::string_view> names;
  for (const Verb& verb : AllVerbs()) names.push_back(verb.name);
  return names;
}

absl::Status CheckVerb(const proto::Statement& statement) { return FindVerb(statement).status(); }

mad::MadType ReadMadType(Arguments& arguments) {
  const Argument type = arguments.Word("a MAD's type, such as REQ or SubnSet.PortInfo");
  return arguments.ValueOr(mad::MadType::Parse(type.Text()), mad::MadType());
}

mad::Match ReadMatch(Arguments& arguments, const mad::MadType& type) {
  mad::Match match{.type = type};
  if (const Argument from = arguments.Option("from")) match.from = from.Node();
  if (const Argument to = arguments.Option("to")) match.to = to.Node();
  match.fields = arguments.Fields(match.type);
  return match;
}

Window ReadWindow(Arguments& arguments, Duration default_length) {
  Window window;
  if (const Argument after = arguments.Option("after")) window.after = after.Time();
  const Duration earliest = window.after.value_or(Duration::zero());
  window.within = arguments.Option("within").Time(earliest + default_length);
  window.waits = default_length > Duration::zero() || window.within > Duration::zero();
  if (window.within < earliest) arguments.Fail("within= ends before after= begins");
  return window;
}

std::string Window::text() const {
  if (after)
    return absl::StrCat(" between ", FormatDuration(*after), " and ", FormatDuration(within));
  return within == Duration::zero() ? "" : absl::StrCat(" within ", FormatDuration(within));
}

absl::Status AwaitCondition(Run& run, const Window& window, absl::string_view wanted,
                            absl::FunctionRef<bool()> holds,
                            absl::FunctionRef<std::string()> actual) {
  const Time start = run.now();
  bool held = holds();
  if (!held && window.waits) {
    WEFT_ASSIGN_OR_RETURN(held, run.Await(start + window.within, holds));
  }
  const std::string expected = absl::StrCat("expected ", wanted, window.text(), "; ");
  if (!held) return Failure(expected + actual());
  if (window.after && run.now() - start < *window.after) {
    return Failure(absl::StrCat(expected, "it was so after ", FormatRoughly(run.now() - start)));
  }
  return absl::OkStatus();
}

fabric::PortRef PortOf(const fabric::Fabric& fabric, const Place& place) {
  if (place.port) return {place.node, *place.port};
  const fabric::NodeSpec& spec = fabric.topology().node(place.node);
  for (int number = 1; !spec.is_switch() && number <= spec.port_count(); ++number) {
    const fabric::PortRef port{place.node, static_cast<PortNumber>(number)};
    if (fabric.port(port).state() == mad::PortState::kActive) return port;
  }
  return fabric.topology().DefaultPort(place.node);
}

}  // namespace weft::scenarios
