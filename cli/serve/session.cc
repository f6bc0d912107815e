#include "cli/serve/session.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "cli/exit_status.h"

namespace weft::cli {
namespace {

ExitStatus StatusOfLine(const absl::Status& status) {
  if (status.ok()) return ExitStatus::kPassed;
  return absl::IsInvalidArgument(status) ? ExitStatus::kBadInput : ExitStatus::kFailed;
}

}  // namespace

Session::Session(scenarios::Run& run, programs::PrivateSocket& socket, std::string default_nodes)
    : run_(run),
      pacer_(run.world().queue()),
      console_(run),
      server_(*this, pacer_, socket, std::move(default_nodes)) {
  run_.set_pacer([this](Time deadline) { return AwaitStep(deadline); });
  run_.world().set_before_power_off([this](NodeId node) { server_.OnPowerOff(node); });
}

Session::~Session() {
  run_.set_pacer(nullptr);
  run_.world().set_before_power_off(nullptr);
}

void Session::Serve() {
  bool reported = false;
  while (!stopped_) {
    if (console_.RunNext()) continue;
    const absl::Status status =
        run_.Await(Time::max(), [this] { return stopped_ || console_.has_waiting(); }).status();
    if (!status.ok() && !std::exchange(reported, true)) {
      std::cerr << "weft: " << status.message() << '\n';
    }
  }
}

absl::Status Session::AwaitStep(Time deadline) {
  if (stopped_ || console_.abandoned()) return absl::CancelledError("interrupted");
  pacer_.AwaitStep(deadline);
  return absl::OkStatus();
}

absl::StatusOr<Handle> Session::BorrowCmClass(NodeId node) {
  const bool has_ids = std::ranges::any_of(
      run_.applications().all(),
      [&](const scenarios::Application& id) { return id.node == node && id.endpoint != nullptr; });
  if (has_ids) return absl::FailedPreconditionError("the console has IDs on its node");
  return run_.world().LendCmClass(node);
}

Handle Session::SubmitLine(std::string line, LineDone done) {
  return console_.Submit(std::move(line), [done = std::move(done)](const absl::Status& end) {
    done(static_cast<int>(StatusOfLine(end)), end.message());
  });
}

}  // namespace weft::cli
