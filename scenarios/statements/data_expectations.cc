// Expectations about completions and QPs.
#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "hca_model/qp/qp_names.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/invariants/judge.h"
#include "scenarios/statements/statements.h"

namespace weft::scenarios {
namespace {

std::string ReadWorkName(Arguments& arguments) {
  std::string name = arguments.Word("the as= name of a post or a receive").Text();
  const absl::Status known = arguments.scope().FindWork(name);
  if (!known.ok()) arguments.Fail(known.message());
  return name;
}

absl::Status NothingPosted(const std::string& name) {
  return Failure(absl::StrCat("nothing was posted as ", name, ", so this line could not fail"));
}

struct WantedResult {
  explicit WantedResult(Arguments& arguments)
      : status(arguments.Option("status").Choice(hca_model::CompletionStatusNames())) {
    if (const Argument given = arguments.Option("bytes")) bytes = given.Number(64);
    if (const Argument given = arguments.Option("data")) payload = given.Bytes();
  }

  // Empty if there is none.
  std::string Difference(const Batch::Result& result) const {
    if (result.status != status) {
      return absl::StrCat("has status ", hca_model::CompletionStatusNames()[result.status]);
    }
    if (bytes && result.bytes != *bytes) return absl::StrCat("has ", result.bytes, " bytes");
    if (!payload || result.payload == *payload) return "";
    const std::string text(result.payload.begin(), result.payload.end());
    return absl::StrCat("has the data '", Printable(text), "'");
  }

  size_t status;
  std::optional<uint64_t> bytes;
  std::optional<std::vector<uint8_t>> payload;
};

Step ReadExpectCompletion(Arguments& arguments) {
  const Window window = ReadWindow(arguments);
  const std::string expected =
      absl::StrCat("expected completion ", arguments.UnreadText(), window.text(), "; ");
  const std::string name = ReadWorkName(arguments);
  const WantedResult wanted(arguments);
  return [=](Run& run) -> absl::Status {
    const Batch& batch = run.traffic().batch(name);
    const Time start = run.now();
    if (batch.posted == 0) return Failure(expected + "nothing was posted");
    for (size_t index = 0; index < batch.posted; ++index) {
      WEFT_ASSIGN_OR_RETURN(const bool came, run.Await(start + window.within, [&] {
        return index < batch.results.size();
      }));
      if (!came && index == 0) return Failure(expected + "none came");
      if (!came) return Failure(absl::StrCat(expected, index, " of ", batch.posted, " came"));

      const Batch::Result& result = batch.results[index];
      const Duration delay = result.time - start;
      const std::string when = delay < Duration::zero()
                                   ? FormatRoughly(-delay) + " before this line began"
                                   : "after " + FormatRoughly(delay);
      const std::string difference = wanted.Difference(result);
      if (difference.empty() && (!window.after || delay >= *window.after)) continue;
      return Failure(absl::StrCat(expected, "that of ", result.application->name, " came ", when,
                                  difference.empty() ? "" : " and ", difference));
    }
    return absl::OkStatus();
  };
}

Step ReadExpectNoCompletion(Arguments& arguments) {
  const std::string name = ReadWorkName(arguments);
  const Duration duration = arguments.Required("for").Time();
  return [=](Run& run) -> absl::Status {
    const Batch& batch = run.traffic().batch(name);
    if (batch.posted == 0) return NothingPosted(name);
    WEFT_ASSIGN_OR_RETURN(const bool came,
                          run.Await(run.now() + duration, [&] { return !batch.results.empty(); }));
    if (!came) return absl::OkStatus();
    const Batch::Result& result = batch.results.front();
    return Failure(absl::StrCat("expected no completion ", name, " for ", FormatDuration(duration),
                                "; one came at ", FormatTime(result.time), " with status ",
                                hca_model::CompletionStatusNames()[result.status]));
  };
}

Step ReadExpectCountCompletion(Arguments& arguments) {
  const std::string name = ReadWorkName(arguments);
  const WantedResult wanted(arguments);
  const uint64_t count = arguments.Required("is").Number(64);
  return [=](Run& run) {
    if (run.traffic().batch(name).posted == 0) return NothingPosted(name);
    const std::vector<Batch::Result>& results = run.traffic().batch(name).results;
    const uint64_t actual = std::count_if(results.begin(), results.end(), [&](const auto& result) {
      return wanted.Difference(result).empty();
    });
    if (actual == count) return absl::OkStatus();
    return Failure(absl::StrCat("expected ", count, " of completion ", name, " with status ",
                                hca_model::CompletionStatusNames()[wanted.status],
                                "; the count is ", actual));
  };
}

struct WantedQp {
  // Empty if there is none.
  std::string Difference(Run& run, const Application& application) const {
    if (event && !HasRaised(run.history(), application)) {
      return absl::StrCat(application.name, "'s QP has not raised ", *event);
    }
    if (!state && !port) return "";
    if (application.qp() == nullptr) return application.name + " has no QP";
    if (state && application.qp()->state() != *state) {
      return absl::StrCat(application.name, "'s QP is in ",
                          hca_model::QpStateName(application.qp()->state()));
    }
    if (!port) return "";
    const ibv_qp_attr* attributes = run.world().host(application.node)->QueryQp(application.qpn());
    const unsigned actual = attributes != nullptr ? attributes->port_num : 0;
    return actual == *port ? "" : absl::StrCat(application.name, "'s QP is on port ", actual);
  }

  bool HasRaised(const History& history, const Application& application) const {
    // An earlier connection may have had the same QP, or the same number.
    const auto first = history.entries().begin() + static_cast<ptrdiff_t>(application.use_began);
    return std::any_of(first, history.entries().end(), [&](const auto& entry) {
      const auto* raised = std::get_if<mad::Raised>(&entry.event.body);
      return raised != nullptr && raised->subject == mad::Subject::kQp && raised->kind == event &&
             entry.event.node == application.node && raised->number == application.qpn().value();
    });
  }

  std::optional<size_t> state;
  std::optional<uint64_t> port;
  std::optional<absl::string_view> event;
};

Step ReadExpectQp(Arguments& arguments) {
  const Window window = ReadWindowOrNow(arguments);
  const std::string text = "qp " + arguments.UnreadText();
  const IdSelector id = arguments.Word("an ID").AnyId();
  WantedQp wanted;
  if (const Argument state = arguments.Option("state")) {
    wanted.state = state.Choice(hca_model::QpStateNames());
  }
  if (const Argument port = arguments.Option("port")) wanted.port = port.Number(8);
  if (const Argument event = arguments.Option("event")) {
    wanted.event = hca_model::QpEventNames()[event.Choice(hca_model::QpEventNames())];
  }
  if (!wanted.state && !wanted.port && !wanted.event) arguments.Required("state");
  return [=](Run& run) {
    const auto difference = [&]() -> std::string {
      const std::vector<Application*> applications = id.Expand();
      for (const Application* application : applications) {
        if (std::string found = wanted.Difference(run, *application); !found.empty()) return found;
      }
      return applications.empty() ? id.text + " does not exist" : "";
    };
    return AwaitCondition(
        run, window, text, [&] { return difference().empty(); }, difference);
  };
}

Step ReadExpectLateData(Arguments& arguments) {
  const Window window = ReadWindow(arguments);
  const std::string text = "late data " + arguments.UnreadText();
  const IdSelector id = arguments.Word("an ID").AnyId();
  const Argument from = arguments.Option("from");
  const std::optional<IdSelector> old = from ? std::optional(from.AnyId()) : std::nullopt;
  if (arguments.Option("optional").Flag()) {
    arguments.scope().interests().late_data.push_back(
        {id.text, old ? std::optional(old->text) : std::nullopt});
  }
  return [=](Run& run) {
    absl::flat_hash_set<const Application*> takers;
    run.judge().late_data().set_excuse([&](const Application* receiver, const Application* sender) {
      const bool meant = receiver != nullptr && id.Selects(*receiver) &&
                         (!old || (sender != nullptr && old->Selects(*sender)));
      if (meant) takers.insert(receiver);
      return meant;
    });
    absl::Status status = AwaitCondition(
        run, window, text, [&] { return !takers.empty() && takers.size() == id.Expand().size(); },
        [&] {
          return takers.empty() ? std::string("none was taken")
                                : absl::StrCat("only ", takers.size(), " of them took any");
        });
    run.judge().late_data().set_excuse(nullptr);
    return status;
  };
}

}  // namespace

std::vector<Verb> DataExpectations() {
  constexpr Verb::Kind kWait = Verb::Kind::kWait;
  return {{"expect completion", kWait, ReadExpectCompletion},
          {"expect no completion", kWait, ReadExpectNoCompletion},
          {"expect count completion", kWait, ReadExpectCountCompletion},
          {"expect qp", kWait, ReadExpectQp},
          {"expect late data", kWait, ReadExpectLateData}};
}

}  // namespace weft::scenarios
