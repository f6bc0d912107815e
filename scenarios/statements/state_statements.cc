// Expectations about the state of IDs and CMs.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "mad/support/status_macros.h"
#include "scenarios/statements/cm_names.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

// Finds an ID that is not in the wanted state, without looking at a whole group after every step.
class StragglerSearch {
 public:
  using Arrived = std::function<bool(const Application&)>;

  StragglerSearch(const IdSelector& id, const Arrived& arrived) : id_(id), arrived_(arrived) {}

  // False also while no ID is selected.
  bool AllArrived() {
    if (Advance()) return false;
    ids_ = id_.Expand();
    next_ = 0;
    return !Advance() && !ids_.empty();
  }

  std::string Straggler(Time now) const {
    return ids_.empty() ? id_.text + " does not exist" : ids_[next_]->Situation(now);
  }

 private:
  bool Advance() {
    while (next_ < ids_.size() && arrived_(*ids_[next_])) ++next_;
    return next_ < ids_.size();
  }

  const IdSelector& id_;
  const Arrived& arrived_;
  std::vector<Application*> ids_;
  size_t next_ = 0;
};

Step ExpectAllIn(const IdSelector& id, absl::string_view state, const Window& window,
                 const StragglerSearch::Arrived& arrived) {
  const std::string wanted = absl::StrCat(id.text, " in ", state);
  return [=](Run& run) {
    StragglerSearch search(id, arrived);
    return AwaitCondition(
        run, window, wanted, [&] { return search.AllArrived(); },
        [&] { return search.Straggler(run.now()); });
  };
}

Step ReadExpectState(Arguments& arguments) {
  const IdSelector id = arguments.Word("an ID").AnyId();
  const auto state = ReadCmName<cm::State>(arguments, "a CM state", cm::kStateCount);
  const Window window = ReadWindowOrNow(arguments);
  // An ID is also idle before its REQ leaves, which is not what a line that waits is waiting for.
  const bool ends_attempt = state == cm::State::kIdle && window.waits;
  return ExpectAllIn(id, cm::Name(state), window, [=](const Application& one) {
    return one.state() == state && !(ends_attempt && one.awaits_path());
  });
}

Step ReadExpectLap(Arguments& arguments) {
  const IdSelector id = arguments.Word("an ID").AnyId();
  const auto state = ReadCmName<cm::LapState>(arguments, "a LAP state", cm::kLapStateCount);
  return ExpectAllIn(id, absl::StrCat("ESTABLISHED with LAP state ", cm::Name(state)),
                     ReadWindowOrNow(arguments), [=](const Application& one) {
                       return one.state() == cm::State::kEstablished && one.lap_state() == state;
                     });
}

struct WantedCount {
  const char* key;
  uint64_t cm::Counters::PerMessage::*counter;
  uint64_t value = 0;
};

// Empty if all are as wanted.
std::string WrongCounts(cm::Host* cm, std::optional<PortNumber> port, cm::Message message,
                        const std::vector<WantedCount>& wanted) {
  if (cm == nullptr) return "the node has no CM";
  const cm::Counters counters =
      port ? cm->manager().port_counters(*port) : cm->manager().counters();
  std::string wrong;
  for (const WantedCount& count : wanted) {
    const uint64_t actual = counters.of(message).*count.counter;
    if (actual == count.value) continue;
    absl::StrAppend(&wrong, wrong.empty() ? "" : ", ", count.key, " is ", actual);
  }
  return wrong;
}

Step ReadExpectCounters(Arguments& arguments) {
  using PerMessage = cm::Counters::PerMessage;
  const Window window = ReadWindowOrNow(arguments);
  const std::string text = "counters " + arguments.UnreadText();
  const auto message = ReadCmName<cm::Message>(arguments, "a CM message", cm::kMessageCount);
  const Place on = arguments.Required("on").EndPlace();
  std::vector<WantedCount> wanted;
  for (const WantedCount& count : {WantedCount{"sent", &PerMessage::sent},
                                   {"retried", &PerMessage::retried},
                                   {"received", &PerMessage::received},
                                   {"duplicates", &PerMessage::duplicates}}) {
    if (const Argument option = arguments.Option(count.key)) {
      wanted.push_back({count.key, count.counter, option.Number(64)});
    }
  }
  if (wanted.empty()) arguments.Fail("name sent=, retried=, received= or duplicates=");
  // Counters start at zero, so a claim that they are zero says something only once time has passed.
  const bool must_last = window.waits && std::ranges::all_of(wanted, [](const WantedCount& count) {
                           return count.value == 0;
                         });
  return [=](Run& run) -> absl::Status {
    const auto wrong = [&] { return WrongCounts(run.cms().on(on.node), on.port, message, wanted); };
    if (must_last) {
      WEFT_ASSIGN_OR_RETURN(const bool grew,
                            run.Await(run.now() + window.within, [&] { return !wrong().empty(); }));
      if (!grew) return absl::OkStatus();
      return Failure(
          absl::StrCat("expected ", text, " for ", FormatDuration(window.within), "; ", wrong()));
    }
    return AwaitCondition(
        run, window, text, [&] { return wrong().empty(); }, wrong);
  };
}

}  // namespace

std::vector<Verb> StateVerbs() {
  constexpr Verb::Kind kWait = Verb::Kind::kWait;
  return {{"expect state", kWait, ReadExpectState},
          {"expect lap", kWait, ReadExpectLap},
          {"expect counters", kWait, ReadExpectCounters}};
}

}  // namespace weft::scenarios
