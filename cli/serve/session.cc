#include "cli/serve/session.h"

#include <algorithm>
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

// What programs have open on one node.
class Processes final : public hca_model::Actor {
 public:
  Processes(programs::Server& server, NodeId node) : server_(server), node_(node) {}
  ~Processes() override { Stop(); }

  void Stop() override { server_.OnPowerOff(node_); }

 private:
  programs::Server& server_;
  const NodeId node_;
};

// The IDs that programs have of one node's CM.
class CmUsers final : public hca_model::Actor {
 public:
  CmUsers(programs::Server& server, NodeId node) : server_(server), node_(node) {}
  ~CmUsers() override { Stop(); }

  void Stop() override { server_.OnCmGone(node_); }

 private:
  programs::Server& server_;
  const NodeId node_;
};

}  // namespace

Session::Session(scenarios::Run& run, programs::PrivateSocket& socket, std::string default_nodes)
    : run_(run),
      pacer_(run.world().queue()),
      console_(run),
      server_(*this, pacer_, socket, std::move(default_nodes)) {
  run_.set_pacer([this](Time deadline) { return AwaitStep(deadline); });
}

Session::~Session() {
  run_.set_pacer(nullptr);
  scenarios::World& world = run_.world();
  for (const hca_model::Host* booted : world.hosts()) {
    if (const auto* users = world.Find<CmUsers>(booted->node())) world.Kill(booted->node(), *users);
    const Processes* processes = world.Find<Processes>(booted->node());
    if (processes != nullptr) world.Kill(booted->node(), *processes);
  }
}

hca_model::Host* Session::host(NodeId node) {
  scenarios::World& world = run_.world();
  hca_model::Host* booted = world.host(node);
  if (booted != nullptr && world.Find<Processes>(node) == nullptr) {
    world.Start(node, std::make_unique<Processes>(server_, node));
  }
  return booted;
}

cm::Host* Session::cm(NodeId node) {
  cm::Host* running = run_.cms().on(node);
  if (running != nullptr && run_.world().Find<CmUsers>(node) == nullptr) {
    run_.world().Start(node, std::make_unique<CmUsers>(server_, node), run_.cms().actor(node));
  }
  return running;
}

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

absl::StatusOr<Handle> Session::BorrowCmClass(NodeId node) {
  const bool has_ids = std::ranges::any_of(
      run_.applications().all(),
      [&](const scenarios::Application& id) { return id.node == node && id.endpoint != nullptr; });
  if (has_ids) return absl::FailedPreconditionError("the console has IDs on its node");
  if (server_.HasCmIds(node)) return absl::FailedPreconditionError("rdma_cm has IDs on its node");
  return run_.cms().LendClass(node);
}

Handle Session::SubmitLine(std::string line, LineDone done) {
  return console_.Submit(std::move(line), [done = std::move(done)](const absl::Status& end) {
    done(static_cast<int>(StatusOfLine(end)), end.message());
  });
}

}  // namespace weft::cli
