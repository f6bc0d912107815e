#include "scenarios/statements/id_calls.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::scenarios {

IdSelector ReadId(Arguments& arguments) { return arguments.Word("an ID").LiveId(); }

absl::Status CallEach(const IdSelector& id, const IdCall& call) {
  const std::vector<Application*> applications = id.Expand();
  if (id.is_single() && (applications.empty() || applications[0]->endpoint == nullptr)) {
    return absl::FailedPreconditionError(absl::StrCat(id.text, " does not exist"));
  }
  for (Application* application : applications) {
    if (application->endpoint == nullptr) continue;
    absl::Status status = call(*application);
    if (status.ok()) continue;
    if (id.is_single()) return status;
    return {status.code(), absl::StrCat(application->name, ": ", status.message())};
  }
  return absl::OkStatus();
}

Step OnId(IdSelector id, IdCall call) {
  return [id = std::move(id), call = std::move(call)](Run&) { return CallEach(id, call); };
}

}  // namespace weft::scenarios
