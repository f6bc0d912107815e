#include "scenarios/statements/patterns.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mad/describe.h"
#include "mad/match_form.h"
#include "mad/support/text.h"
#include "scenarios/statements/cm_names.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

constexpr size_t kMostIdsShown = 3;

// How an entry differs from what was wanted; nothing if it is not even of that kind.
using Differences = std::optional<std::vector<std::string>>;

// Appends the entry that differs least. Of equals, the latest is the likeliest to be meant.
void AppendNearest(Run& run, absl::FunctionRef<Differences(const History::Entry&)> compare,
                   std::vector<std::string>& lines) {
  const History& history = run.history();
  size_t nearest = 0;
  Differences fewest;
  for (size_t index = history.entries().size(); index-- > 0;) {
    // What is before the cursor differs at least in that.
    if (fewest && fewest->size() <= (index < history.cursor ? 1 : 0)) break;
    Differences differences = compare(history.entries()[index]);
    if (!differences) continue;
    const Application* id = history.entries()[index].application;
    if (id != nullptr && index < id->use_began) {
      differences->push_back(absl::StrCat("it is of an earlier connection of ", id->name));
    } else if (index < history.cursor || (id != nullptr && index < id->cursor)) {
      differences->emplace_back("it is not after the last match or 'mark'");
    }
    if (fewest && differences->size() >= fewest->size()) continue;
    fewest = std::move(differences);
    nearest = index;
  }
  if (!fewest) return;
  lines.push_back("nearest: " + run.formatter().Line(history.entries()[nearest].event));
  for (const std::string& difference : *fewest) lines.push_back("  " + difference);
}

Differences CompareMad(const mad::Match& match, const traces::EventFormatter& formatter,
                       const mad::Event& event) {
  const auto* sent = std::get_if<mad::MadSent>(&event.body);
  if (sent == nullptr || !match.type.Includes(sent->mad)) return std::nullopt;
  std::vector<std::string> differences;
  if (match.from && match.from != event.node) {
    differences.push_back(absl::StrCat("it is not from ", formatter.NodeName(*match.from)));
  }
  if (match.to && match.to != sent->destination) {
    differences.push_back(absl::StrCat("it is not to ", formatter.NodeName(*match.to)));
  }
  for (const mad::FieldValue& wanted : match.fields) {
    if (wanted.HoldsIn(sent->mad)) continue;
    differences.push_back(absl::StrCat(wanted.field.name, ": expected ", wanted.text(), ", actual ",
                                       mad::FieldValue::Read(wanted.field, sent->mad).text()));
  }
  return differences;
}

std::vector<std::string> ExplainMad(const mad::Match& match, Run& run) {
  std::vector<std::string> lines;
  const std::optional<mad::Mad> blank = match.type.Blank();
  const bool is_cm_message = blank && cm::MessageOf(*blank);
  const auto& applications = run.applications().all();
  for (auto id = applications.rbegin(); is_cm_message && id != applications.rend(); ++id) {
    if (id->endpoint == nullptr || id->node != match.from.value_or(id->node)) continue;
    if (lines.size() < kMostIdsShown) lines.push_back(id->Situation(run.now()));
  }
  const size_t situations = lines.size();
  AppendNearest(
      run,
      [&](const History::Entry& entry) { return CompareMad(match, run.formatter(), entry.event); },
      lines);
  if (lines.size() > situations) return lines;

  // No MAD of that type was ever sent, so show what went that way instead.
  const mad::Match any_type{.from = match.from, .to = match.to};
  const auto& entries = run.history().entries();
  const auto last =
      std::find_if(entries.rbegin(), entries.rend(), [&](const History::Entry& entry) {
        const auto* sent = std::get_if<mad::MadSent>(&entry.event.body);
        return sent != nullptr && any_type.Matches(entry.event.node, *sent);
      });
  if (last != entries.rend()) lines.push_back("nearest: " + run.formatter().Line(last->event));
  return lines;
}

// A pattern whose matches are the entries with no differences.
Pattern Comparing(std::string text,
                  const std::function<Differences(const History::Entry&)>& compare) {
  return {.text = std::move(text),
          .matches =
              [=](const History::Entry& entry) {
                const Differences differences = compare(entry);
                return differences && differences->empty();
              },
          .explain =
              [=](Run& run, const Application* id) {
                std::vector<std::string> lines;
                if (id != nullptr) lines.push_back(id->Situation(run.now()));
                const auto compare_own = [&](const History::Entry& entry) {
                  const bool is_another =
                      id != nullptr && entry.application != nullptr && entry.application != id;
                  return is_another ? std::nullopt : compare(entry);
                };
                AppendNearest(run, compare_own, lines);
                return lines;
              }};
}

void RefuseName(Arguments& arguments, const Argument* as) {
  if (as != nullptr && *as) arguments.Fail("as= names a MAD, or the new ID of a CONNECT_REQUEST");
}

// A line about such an event would hold, or fail, whatever happened.
void RefuseEventThatCannotCome(Arguments& arguments, const IdSelector& id, cm::EventKind kind) {
  const IdRoles roles = arguments.scope().RolesOf(id);
  if (id.root == arguments.placeholder_id() || roles.CanGet(kind)) return;
  const std::string never = absl::StrCat("never gets ", cm::Name(kind));
  if (roles.Has(IdRole::kListener)) {
    arguments.Fail(absl::StrCat("'", id.text, "' is a listener, which ", never, "; write ", id.text,
                                ".0 for the first ID that it was given, or ", id.text,
                                ".* for them all"));
  } else if (kind == cm::EventKind::kConnectRequest && roles.Has(IdRole::kPassive)) {
    const std::string listener =
        id.names_requests() ? id.text.substr(0, id.text.rfind('.')) : id.root->listener;
    arguments.Fail(
        absl::StrCat("'", id.text, "' ", never, ", which comes to its listener; write ", listener));
  } else if (roles.Has(IdRole::kPassive)) {
    arguments.Fail(absl::StrCat("'", id.text, "' is the side that accepts, which ", never));
  } else if (roles.Has(IdRole::kActive)) {
    arguments.Fail(absl::StrCat("'", id.text, "' is the side that connects, which ", never));
  } else if (roles.Has(IdRole::kResolver)) {
    arguments.Fail(absl::StrCat("'", id.text, "' asks by SIDR, and so ", never,
                                "; a refusal comes to it as UNREACHABLE"));
  } else {
    arguments.Fail(absl::StrCat("'", id.text, "' neither listens nor connects, and so ", never));
  }
}

std::optional<int64_t> ReadEventCode(Arguments& arguments, cm::EventKind kind) {
  using enum cm::EventKind;
  const Argument reason = arguments.Option("reason");
  const Argument status = arguments.Option("status");
  if (reason && status) arguments.Fail("an event has one code, so give reason= or status=");
  if (!reason && !status) return std::nullopt;
  const bool timed_out = status.Choice({"OK", "TIMEDOUT"}) == 1;
  const int64_t code = timed_out ? -ETIMEDOUT : static_cast<int64_t>(reason.Number(16));
  const bool has_reason = kind == kRejected || kind == kUnreachable || kind == kAltPathResponse;
  const bool can_time_out = kind == kUnreachable || kind == kDisconnected || kind == kPathError ||
                            kind == kAltPathResponse;
  if (code > 0 && !has_reason) {
    arguments.Fail(absl::StrCat(
        cm::Name(kind), " has no reason; only REJECTED, UNREACHABLE and ALT_PATH_RESPONSE do"));
  } else if (timed_out && !can_time_out) {
    arguments.Fail(absl::StrCat(
        cm::Name(kind), " never has status=TIMEDOUT; a connection that times out is UNREACHABLE"));
  } else if (code == 0 && (kind == kUnreachable || kind == kPathError || kind == kConnectRequest)) {
    arguments.Fail(absl::StrCat(cm::Name(kind), " never has the status OK, or the reason 0"));
  }
  return code;
}

// Without its trailing zeros.
std::optional<std::vector<uint8_t>> ReadEventData(Arguments& arguments, cm::EventKind kind) {
  using enum cm::EventKind;
  const Argument option = arguments.Option("private");
  if (!option) return std::nullopt;
  if (kind == kTimewaitExit || kind == kPathError || kind == kDeviceRemoval) {
    arguments.Fail(absl::StrCat(cm::Name(kind), " comes with no message, so it has no private="));
  }
  std::vector<uint8_t> data = option.Bytes();
  data.resize(mad::WithoutPadding(data).size());
  return data;
}

// The ID among `ids` that holds the identifier which has come back. Null if there is none.
Application* OldConnectionOf(const mad::Event& event, const IdSelector& ids) {
  for (Application* id : ids.Expand()) {
    if (id->node == event.node && id->comm_id == std::get<mad::StaleConnection>(event.body).old_id)
      return id;
  }
  return nullptr;
}

// The query is made at the first count, since most patterns are never counted.
std::function<size_t(History&)> CountingBy(std::function<History::Query()> make) {
  return
      [make = std::move(make), query = std::optional<History::Query>()](History& history) mutable {
        if (!query) query = make();
        return history.Count(*query);
      };
}

// For a pattern that shares its index only with those that ask exactly the same, as `form` does.
void GiveOwnIndex(Pattern& pattern, std::string form) {
  const auto key_of = [matches = pattern.matches](const History::Entry& entry) {
    return matches(entry) ? std::optional<std::string>("") : std::nullopt;
  };
  pattern.count = CountingBy([query = History::Query{std::move(form), key_of}] { return query; });
}

History::Query QueryOfMads(const mad::Match& match) {
  const mad::MatchForm form(match);
  const auto key_of = [form](const History::Entry& entry) {
    const auto* sent = std::get_if<mad::MadSent>(&entry.event.body);
    return sent != nullptr ? form.KeyOf(entry.event.node, *sent) : std::nullopt;
  };
  return {"mad " + form.name(), key_of, mad::MatchForm::KeyOf(match)};
}

// A key has the selector's numbers from the last to the first, the ID that it starts from, the kind
// of event, and the code and the data if the line names them.
History::Query QueryOfEvents(const IdSelector& id, absl::string_view kind,
                             std::optional<int64_t> code,
                             const std::optional<std::vector<uint8_t>>& data) {
  const auto key_end = [has_code = code.has_value(), has_data = data.has_value()](
                           const Application* root, absl::string_view its_kind, int64_t its_code,
                           const std::vector<uint8_t>& its_data) {
    return absl::StrCat(absl::Hex(root), " ", its_kind, " ", has_code ? its_code : 0, " ",
                        has_data ? std::string(its_data.begin(), its_data.end()) : "");
  };
  History::Query query{.form = absl::StrCat("event", code ? " code" : "", data ? " data" : "")};
  const std::vector<std::optional<size_t>> steps(id.path.rbegin(), id.path.rend());
  for (const std::optional<size_t>& step : steps) {
    query.form += step ? " N" : " *";
    if (step) absl::StrAppend(&query.key, *step, " ");
  }
  query.key +=
      key_end(id.root->bound, kind, code.value_or(0), data.value_or(std::vector<uint8_t>()));
  query.key_of = [steps, key_end](const History::Entry& entry) -> std::optional<std::string> {
    std::string key;
    const Application* at = entry.application;
    for (const std::optional<size_t>& step : steps) {
      if (at == nullptr) break;
      if (step) absl::StrAppend(&key, at->index, " ");
      at = at->parent;
    }
    if (at == nullptr) return std::nullopt;
    const auto& raised = std::get<mad::Raised>(entry.event.body);
    return key + key_end(at, raised.kind, raised.code, entry.private_data);
  };
  return query;
}

std::optional<NodeId> ReadOptionalNode(const Argument& argument) {
  return argument ? std::optional(argument.Node()) : std::nullopt;
}

}  // namespace

Pattern ReadMadPattern(Arguments& arguments, const Argument* as) {
  Pattern pattern{.text = arguments.UnreadText()};
  const mad::MadType type = ReadMadType(arguments);
  const mad::Match match = ReadMatch(arguments, type);
  arguments.scope().interests().mads.push_back(type);
  pattern.matches = [=](const History::Entry& entry) {
    const auto* sent = std::get_if<mad::MadSent>(&entry.event.body);
    return sent != nullptr && match.Matches(entry.event.node, *sent);
  };
  pattern.explain = [=](Run& run, const Application*) { return ExplainMad(match, run); };
  pattern.count = CountingBy([=] { return QueryOfMads(match); });
  pattern.mad_type = type;
  if (as != nullptr && *as) {
    auto* capture =
        arguments.ValueOr<Capture*>(arguments.scope().DeclareCapture(as->Text(), type), nullptr);
    pattern.bind = [=](Run&, const History::Entry& entry) {
      capture->mad = std::get<mad::MadSent>(entry.event.body).mad;
    };
  }
  return pattern;
}

Pattern ReadEventPattern(Arguments& arguments, const Argument* as) {
  const std::string text = "event " + arguments.UnreadText();
  const IdSelector id = arguments.Word("an ID").AnyId();
  const auto kind_of_event =
      ReadCmName<cm::EventKind>(arguments, "a kind of event", cm::kEventKindCount);
  const absl::string_view kind = cm::Name(kind_of_event);
  RefuseEventThatCannotCome(arguments, id, kind_of_event);
  const std::optional<int64_t> code = ReadEventCode(arguments, kind_of_event);
  const std::optional<std::vector<uint8_t>> data = ReadEventData(arguments, kind_of_event);
  Pattern pattern = Comparing(text, [=](const History::Entry& entry) -> Differences {
    if (entry.application == nullptr || !id.Selects(*entry.application)) return std::nullopt;
    const auto& raised = std::get<mad::Raised>(entry.event.body);
    std::vector<std::string> differences;
    if (raised.kind != kind) differences.push_back(absl::StrCat("it is not ", kind));
    if (code && raised.code != *code) {
      differences.push_back(
          absl::StrCat("reason or status: expected ", *code, ", actual ", raised.code));
    }
    if (data && entry.private_data != *data) {
      const std::string actual(entry.private_data.begin(), entry.private_data.end());
      differences.push_back(absl::StrCat("its private data is ", Quoted(actual)));
    }
    return differences;
  });
  pattern.count = CountingBy([=] { return QueryOfEvents(id, kind, code, data); });
  pattern.ids = id;
  pattern.id_of = [](const History::Entry& entry) { return entry.application; };
  pattern.is_about_present_use = true;
  if (kind != cm::Name(cm::EventKind::kConnectRequest)) {
    RefuseName(arguments, as);
  } else if (as != nullptr && *as) {
    if (!id.is_single()) arguments.Fail("as= names one ID, so this line needs one listener");
    IdName* name = arguments.ValueOr(arguments.scope().DeclareId(as->Text(), arguments.line()),
                                     arguments.placeholder_id());
    name->node = id.root->node;
    name->listener = id.root->name;
    pattern.bind = [=](Run& run, const History::Entry& entry) {
      name->bound = entry.request;
      run.applications().Rename(*entry.request, name->name);
    };
  }
  return pattern;
}

Pattern ReadStalePattern(Arguments& arguments, const Argument* as) {
  using Identifier = mad::StaleConnection::Identifier;
  RefuseName(arguments, as);
  const std::string text = "stale connection " + arguments.UnreadText();
  const std::optional<NodeId> on = ReadOptionalNode(arguments.Option("on"));
  std::optional<Identifier> identifier;
  if (const Argument option = arguments.Option("identifier")) {
    identifier = static_cast<Identifier>(option.Choice({"comm_id", "qpn"}));
  }
  std::optional<IdSelector> old;
  if (const Argument option = arguments.Option("old")) old = option.AnyId();
  const Duration least = arguments.Option("timewait_min").Time();
  const Duration most = arguments.Option("timewait_max").Time(Duration::max());
  if (least > most) arguments.Fail("timewait_max= is less than timewait_min=");
  if (on && arguments.scope().topology().node(*on).is_switch()) {
    arguments.Fail("a switch has no CM, and so meets no stale connection");
  }
  if (on && old && old->root->node.value_or(*on) != *on) {
    arguments.Fail(absl::StrCat(
        "'", old->text,
        "' is on another node; old= names an ID of the node that meets the stale connection"));
  }
  Pattern pattern = Comparing(text, [=](const History::Entry& entry) -> Differences {
    const auto* stale = std::get_if<mad::StaleConnection>(&entry.event.body);
    if (stale == nullptr) return std::nullopt;
    std::vector<std::string> differences;
    if (on && on != entry.event.node) differences.emplace_back("it is on another node");
    if (identifier && identifier != stale->identifier) {
      differences.emplace_back("the other identifier came back");
    }
    if (old && OldConnectionOf(entry.event, *old) == nullptr) {
      differences.push_back(absl::StrCat("the old connection is not ", old->text));
    }
    if (stale->timewait_left < least || stale->timewait_left > most) {
      differences.push_back(
          absl::StrCat("timewait has ", FormatDuration(stale->timewait_left), " left"));
    }
    return differences;
  });
  // Which ID an old connection is changes as IDs are used again.
  if (!old) {
    GiveOwnIndex(pattern, absl::StrCat("stale ", on.value_or(mad::kNoNode).value(), " ",
                                       identifier ? static_cast<int>(*identifier) : -1, " ",
                                       least.count(), " ", most.count()));
  }
  pattern.ids = old;
  if (old)
    pattern.id_of = [=](const History::Entry& entry) { return OldConnectionOf(entry.event, *old); };
  return pattern;
}

Pattern ReadLogPattern(Arguments& arguments, const Argument* as) {
  RefuseName(arguments, as);
  const std::string text = "log line " + arguments.UnreadText();
  const std::optional<NodeId> on = ReadOptionalNode(arguments.Option("on"));
  const Argument contains = arguments.Required("contains");
  const std::string wanted = contains.Text();
  if (contains && wanted.empty()) arguments.Fail("every line contains=\"\"; give some text");
  arguments.scope().interests().logs = true;
  arguments.scope().interests().log_texts.push_back(wanted);
  Pattern pattern = Comparing(text, [=](const History::Entry& entry) -> Differences {
    const std::optional<mad::Logged> logged = mad::AsLogLine(entry.event.body);
    if (!logged) return std::nullopt;
    std::vector<std::string> differences;
    if (on && on != entry.event.node) differences.emplace_back("it is on another node");
    if (!absl::StrContains(logged->text, wanted)) {
      differences.push_back(absl::StrCat("it does not contain ", Quoted(wanted)));
    }
    return differences;
  });
  pattern.count = [=](History& history) { return history.CountLogLines(wanted, on); };
  return pattern;
}

}  // namespace weft::scenarios
