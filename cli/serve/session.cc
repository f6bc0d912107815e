#include "cli/serve/session.h"

#include <functional>
#include <iostream>
#include <utility>

#include "cli/exit_status.h"
#include "mad/support/text.h"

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
      site_(run, pacer_, socket,
            {std::bind_front(&Session::ReportLack, this),
             std::bind_front(&Session::SubmitLine, this)},
            std::move(default_nodes)) {
  run_.set_pacer([this](Time deadline) { return AwaitStep(deadline); });
}

Session::~Session() { run_.set_pacer(nullptr); }

void Session::ReportLack(absl::string_view what) {
  if (!std::exchange(is_lacking_, true)) std::cerr << "weft: " << Printable(what) << '\n';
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

Handle Session::SubmitLine(std::string line, programs::Site::LineDone done) {
  return console_.Submit(std::move(line), [done = std::move(done)](const absl::Status& end) {
    done(static_cast<int>(StatusOfLine(end)), end.message());
  });
}

}  // namespace weft::cli
