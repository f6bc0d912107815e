// Joins a Run to a real port: it paces the queue by the wall clock, and carries CM messages between
// the local node and the real peer.
#pragma once

#include <functional>
#include <memory>

#include "mad/transport.h"
#include "mad/umad/event_loop.h"
#include "mad/verbs.h"
#include "scenarios/hardware/roles.h"
#include "scenarios/world/real_peer.h"

namespace weft::scenarios {

class Run;

// This machine's side of a run, all of which must outlive it.
struct RealPort {
  umad::EventLoop& loop;
  mad::Transport& transport;
  mad::Verbs& verbs;
  mad::PathRecord path;  // To the peer.
  uint8_t class_version = mad::ClassVersion(mad::MgmtClass::kCm);
  // For rdma_cm's header, in a request to one of its services whose private data leaves room.
  Gid local_ip;
  Gid peer_ip;
  std::function<bool()> interrupted;
};

// It is the local CM's Transport, and must outlive the Run that it joins.
class Bridge final : public RealPeer, public mad::Transport, private mad::Receiver {
 public:
  // `real` and `roles` must outlive it.
  Bridge(const RealPort& real, const Roles& roles) : real_(real), roles_(roles) {}

  // Takes the CM's class on the real port, and starts the clock. Nothing is sent.
  absl::Status Join(Run& run);

  const mad::PathRecord& path() const override { return real_.path; }
  absl::Status Transmit(const mad::Mad& mad) override;

  const mad::PortStatus& port() const override { return real_.transport.port(); }
  absl::StatusOr<std::unique_ptr<mad::Channel>> Register(const mad::Registration& registration,
                                                         mad::Receiver& receiver) override;
  Handle WatchPort(absl::AnyInvocable<void(mad::PortChange)> watcher) override;
  absl::StatusOr<Handle> ClaimIsSm() override;

 private:
  class CmChannel;

  void OnMad(const mad::Mad& mad, const mad::Address& from) override;
  void OnTimeout(Tid /*tid*/) override {}  // No CM message is sent with a timeout.

  // Returns when the wall clock has reached the queue's next step, or `deadline`. A MAD from the
  // peer becomes a step. An error ends the run.
  absl::Status AwaitStep(Time deadline);
  void MirrorAddresses();
  void AddIpHeader(mad::Mad& mad) const;
  void Launch(const mad::Mad& mad);
  void Arrive(const mad::Mad& mad, const mad::Address& from);
  Time WallTime() const { return real_.loop.Now() - start_; }

  const RealPort& real_;
  const Roles& roles_;
  Run* run_ = nullptr;
  Duration start_{};  // On the loop's clock.
  mad::Address to_peer_;
  std::unique_ptr<mad::Channel> channel_;
  mad::Receiver* cm_ = nullptr;  // Null while the local node is scripted.
  absl::Status send_error_;
  Time deadline_;  // Of the present wait.
};

}  // namespace weft::scenarios
