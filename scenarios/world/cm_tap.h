// Shows a watcher all that goes into a CM and comes out of it: the calls of its applications, the
// MADs at its ports, and its events. The CM cannot tell, and nothing here looks inside it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "cm/endpoint.h"
#include "mad/env.h"
#include "mad/transport.h"

namespace weft::scenarios {

// A call on an Endpoint. What it points to lives until the call returns.
struct CmCall {
  enum class Kind : uint8_t {
    kListen,
    kConnect,
    kAccept,
    kReject,
    kMra,
    kConfirm,
    kDisconnect,
    kLap,
    kApr,
    kNotify,
    kAutoNotify,
    kHoldEvents,
    kDestroy,
  };

  Kind kind;
  mad::ByteSpan private_data;
  unsigned value = 0;  // The reason, timeout, status, QP event or flag that the call takes.
  const cm::ListenOptions* listen = nullptr;
  const cm::ConnectOptions* connect = nullptr;
  const cm::AcceptOptions* accept = nullptr;
  const cm::AlternatePath* alternate = nullptr;
};

// Each Before has its After. Other pairs may come in between, since applications make calls from
// their callbacks. No method may call into the CM, except to read.
class CmWatcher {
 public:
  virtual ~CmWatcher() = default;

  // An application has made `endpoint`, or is about to be offered it.
  virtual void OnEndpoint(const cm::Endpoint& endpoint) = 0;
  virtual void OnDeletion(CommId id) = 0;
  virtual void BeforeCall(CommId id, const CmCall& call) = 0;
  virtual void AfterCall(const absl::Status& status) = 0;
  virtual void BeforeEvent(CommId id, const cm::Event& event) = 0;
  virtual void AfterEvent() = 0;

  // The CM is about to handle this MAD.
  virtual void OnMad(PortNumber port, const mad::Mad& mad, const mad::Address& from) = 0;
  // `status` is what the port said.
  virtual void OnSent(PortNumber port, const mad::Mad& mad, const mad::Address& to,
                      const absl::Status& status) = 0;

  virtual void OnOptions(const cm::Options& options) = 0;
  // The adapter is about to be removed.
  virtual void OnRemoval() = 0;
  // Somebody is about to make an Id that has no Endpoint. Its calls cannot be seen.
  virtual void OnBareId() = 0;
};

class TappedCm final : public cm::Host, private cm::ConnectionManager {
 public:
  // As cm::Host::Create. REQUIRES: the CM's class is free on `ports`.
  TappedCm(mad::Env& env, absl::Span<mad::Transport* const> ports, mad::Verbs& verbs);
  ~TappedCm() override;

  // REQUIRES: the CM has not been used yet.
  void set_watcher(std::unique_ptr<CmWatcher> watcher) { watcher_ = std::move(watcher); }

  std::unique_ptr<cm::Endpoint> CreateEndpoint(cm::Endpoint::Observer& observer) override;
  cm::ConnectionManager& manager() override { return *this; }

 private:
  class TappedPort;
  class TappedChannel;
  class TappedEndpoint;

  std::unique_ptr<cm::Id> CreateId(cm::Id::Observer& observer) override;
  absl::Status SetOptions(const cm::Options& options) override;
  void RemoveDevice() override;
  const cm::Options& options() const override { return cm_->manager().options(); }
  absl::Status CheckPaths(const mad::PathRecord& path,
                          const std::optional<mad::PathRecord>& alternate) const override {
    return cm_->manager().CheckPaths(path, alternate);
  }
  bool removed() const override { return cm_->manager().removed(); }
  cm::Counters counters() const override { return cm_->manager().counters(); }
  cm::Counters port_counters(PortNumber number) const override {
    return cm_->manager().port_counters(number);
  }
  cm::Census census() const override { return cm_->manager().census(); }
  bool Holds(CommId id) const override { return cm_->manager().Holds(id); }

  std::unique_ptr<CmWatcher> watcher_;  // May be null.
  std::vector<std::unique_ptr<TappedPort>> ports_;
  std::unique_ptr<cm::Host> cm_;
};

}  // namespace weft::scenarios
