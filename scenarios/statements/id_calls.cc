#include "scenarios/statements/id_calls.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::scenarios {

IdSelector ReadId(Arguments& arguments) { return arguments.Word("an ID").LiveId(); }

void CallOutcomes::Add(absl::string_view member, const absl::Status& status) {
  ++calls_;
  if (status.ok()) return;
  if (first_failure_.ok()) {
    first_failure_ = is_group_
                         ? absl::Status(status.code(), absl::StrCat(member, ": ", status.message()))
                         : status;
  }
  if (status.code() == first_failure_.code()) ++failures_like_first_;
}

absl::Status CallOutcomes::status() const {
  if (calls_ == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat(subject_, is_group_ ? " stands for no ID now" : " does not exist"));
  }
  if (first_failure_.ok() || failures_like_first_ == calls_) return first_failure_;
  return absl::AbortedError(absl::StrCat(failures_like_first_, " of the ", calls_, " calls gave ",
                                         absl::StatusCodeToString(first_failure_.code()),
                                         ", first that of ", first_failure_.message()));
}

absl::Status CallEach(const IdSelector& id, const IdCall& call) {
  CallOutcomes outcomes(id.text, /*is_group=*/!id.is_single());
  for (Application* application : id.Expand()) {
    if (application->endpoint != nullptr) outcomes.Add(application->name, call(*application));
  }
  return outcomes.status();
}

Step OnId(IdSelector id, IdCall call) {
  return [id = std::move(id), call = std::move(call)](Run& run) {
    sim::EventQueue& queue = run.world().queue();
    return CallEach(id, [&, line = queue.cause()](Application& application) {
      queue.set_cause(line);  // One member's call does not follow from another's.
      return call(application);
    });
  };
}

}  // namespace weft::scenarios
