// The scenario's stand-ins for applications: each holds one CM endpoint and may answer by itself.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cm/endpoint.h"
#include "mad/ids.h"

namespace weft::scenarios {

class Applications;
class ConnectionManagers;
class History;
class World;

// What an application does without being told. A listener's requests take after it.
struct Habits {
  bool accept = false;
  bool confirm = false;
  bool apr = true;
  bool notify = true;
};

// It stays for the whole run, so that the history can point to it.
struct Application final : cm::Endpoint::Observer {
  explicit Application(Applications& applications) : owner(applications) {}

  void OnEvent(cm::Endpoint& source, cm::Event& event) override;

  cm::State state() const { return endpoint ? endpoint->state() : cm::State::kDestroyed; }
  cm::LapState lap_state() const;
  // Null if it has none.
  mad::QueuePair* qp() const { return bare_qp || !endpoint ? bare_qp.get() : endpoint->qp(); }
  // Of its present QP, or its last.
  Qpn qpn() const { return qp() != nullptr ? qp()->number() : last_qpn; }
  // "client is in REQ_SENT; its retry timer is due in 3.59s".
  std::string Situation(Time now) const;
  bool awaits_path() const { return endpoint != nullptr && endpoint->awaits_path(); }
  // Begins a new use of the ID, as a listener or for a connection.
  void Adopt(const Habits& new_habits);
  void Destroy();

  Applications& owner;
  std::string name;
  NodeId node = mad::kNoNode;  // A group has no node and no endpoint.
  CommId comm_id;
  Qpn last_qpn;
  std::unique_ptr<cm::Endpoint> endpoint;   // Null once destroyed.
  std::unique_ptr<mad::QueuePair> bare_qp;  // From `ud` or `rc`; no CM knows of it.
  std::optional<PortNumber> bare_port;
  Habits habits;
  // The history from `use_began` on is about its present connection. No `expect event` takes an
  // entry before `cursor`, which an expectation on its group may have moved on.
  size_t use_began = 0;
  size_t cursor = 0;

  Application* parent = nullptr;      // Its group, or the listener that it came from.
  size_t index = 0;                   // Among its parent's members.
  std::vector<Application*> members;  // In the order of their birth.
};

class Applications {
 public:
  // All must outlive this, and the world's actors must be killed before it goes.
  Applications(World& world, const ConnectionManagers& cms, History& history)
      : world_(world), cms_(cms), history_(history) {}

  // With a `parent`, its name is the parent's and its index. UNAVAILABLE if the node has no CM.
  absl::StatusOr<Application*> Create(const std::string& name, NodeId node,
                                      Application* parent = nullptr);
  Application& CreateGroup(const std::string& name) { return Add(name, nullptr); }
  void Rename(Application& application, const std::string& name);

  // In the order of their birth. More may be born while a caller walks through them.
  std::deque<Application>& all() { return all_; }

 private:
  friend struct Application;
  class OnNode;

  Application& Add(const std::string& name, Application* parent);
  void Give(Application& application, NodeId node, std::unique_ptr<cm::Endpoint> endpoint);
  void Deliver(Application& application, cm::Event& event);

  World& world_;
  const ConnectionManagers& cms_;
  History& history_;
  std::deque<Application> all_;
};

}  // namespace weft::scenarios
