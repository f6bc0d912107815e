// The rules that hold the QPs of a scenario's applications to a model of docs/data-path.md. Each QP
// is judged alone, on what was posted to it and what reached it, so no fault excuses anything.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "fabric/data/data_plane.h"
#include "scenarios/invariants/outside/first_breach.h"
#include "scenarios/invariants/verdicts.h"
#include "scenarios/world/traffic.h"
#include "scenarios/world/world.h"

namespace weft::scenarios {

class QpModel;

class QpRules final : private fabric::BurstWatcher, private WorkWatcher {
 public:
  // It searches the applications for each new QP, so it takes on no QP in a run with more IDs.
  static constexpr size_t kMostApplications = 1024;

  // All must outlive it.
  QpRules(World& world, Applications& applications, Traffic& traffic, Verdicts& verdicts);
  ~QpRules() override;

  void OnEvent(const mad::Event& event);
  // Whether a QP has been given something since the last step ended.
  bool has_work() const { return !touched_.empty(); }
  void EndStep();

 private:
  friend class QpModel;
  using Key = std::pair<NodeId, Qpn>;

  void OnSubmitted(fabric::PortRef from, const fabric::Burst& burst) override;
  void OnLeft(const fabric::Incarnation& sender, bool is_response, uint32_t packets) override;
  void OnArrived(fabric::PortRef at, const fabric::Burst& burst) override;
  void BeforePost(const Application& application, const mad::SendRequest& request) override;
  void BeforePost(const Application& application, const mad::ReceiveRequest& request) override;
  void BeforeAttach(const Application& application, const Gid& mgid, Lid mlid,
                    bool attaches) override;
  void AfterCall(const absl::Status& status) override;
  void OnCompletion(const Application& application, const mad::Completion& completion) override;

  // Null unless the QP is followed. A model is brought up to date when a step first finds it.
  QpModel* Find(const Key& key);
  // The same, but it begins to follow a QP that an application holds.
  QpModel* Follow(const Key& key);
  std::vector<Key> KeysOn(NodeId node) const;

  World& world_;
  Applications& applications_;
  FirstBreach breach_;
  Rule calls_;
  Rule sends_;
  Rule answers_;
  Rule timers_;
  Rule completions_;
  Rule states_;
  std::map<Key, std::unique_ptr<QpModel>> models_;  // Null for a QP that is not followed.
  std::map<NodeId, Time> resumed_;                  // When the node's last pause ended.

  // Of this step.
  std::vector<Key> touched_;
  QpModel* called_ = nullptr;
  bool ack_timer_has_fired_ = false;
};

}  // namespace weft::scenarios
