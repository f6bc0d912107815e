#include "cli/run/run_on_hardware.h"

#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/hardware/replay.h"

namespace weft::cli {

absl::StatusOr<HardwareRunner> HardwareRunner::Open(const std::vector<Job>& jobs,
                                                    const CmPortFlags& flags,
                                                    const std::string& on) {
  HardwareRunner runner;
  std::vector<std::string> refusals;
  for (const auto& [plan, seed] : jobs) {
    auto roles = scenarios::Roles::Assign(plan, {.local = on, .may_choose_qpns = flags.no_verbs});
    if (roles.ok()) {
      runner.roles_[plan.file] = *std::move(roles);
    } else {
      refusals.emplace_back(roles.status().message());
    }
  }
  if (!refusals.empty()) return absl::InvalidArgumentError(absl::StrJoin(refusals, "\n"));
  WEFT_ASSIGN_OR_RETURN(runner.port_, CmPort::Open(flags, {}));
  if (!runner.port_.peer) {
    return absl::InvalidArgumentError(
        "say where the peer is: --peer takes a LID, GID or IP address");
  }
  WEFT_RETURN_IF_ERROR(runner.port_.FindPath(std::nullopt));
  runner.class_version_ = flags.class_version;
  return runner;
}

uint64_t HardwareRunner::DrawSeed() {
  return port_.session->loop().Seed(absl::StrCat("run ", ++seeds_drawn_));
}

absl::StatusOr<scenarios::Outcome> HardwareRunner::Replay(const scenarios::Plan& plan,
                                                          const scenarios::ReplayOptions& options) {
  const scenarios::Roles& roles = roles_.at(plan.file);
  const fabric::NodeNames names(plan.topology);
  notes_.clear();
  const auto note = [this](const std::string& text) {
    std::cerr << notes_.emplace_back(text) << '\n';
  };
  note(Printable(absl::StrCat(plan.file, ": ", port_.session->port().name(), " plays ",
                              names[roles.local], ", and the peer ", names[roles.peer])));
  const scenarios::RealPort real{.loop = port_.session->loop(),
                                 .transport = port_.session->port(),
                                 .verbs = *port_.verbs,
                                 .path = port_.path,
                                 .class_version = class_version_,
                                 .local_ip = port_.local_ip,
                                 .peer_ip = port_.peer_ip,
                                 .interrupted = [this] { return interrupted(); }};
  return scenarios::ReplayOnHardware(plan, roles, real, options, note);
}

}  // namespace weft::cli
