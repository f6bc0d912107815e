#include "scenarios/invariants/outside/qp/qp_rules.h"

#include <algorithm>

#include "hca_model/qp/qp.h"
#include "scenarios/invariants/outside/qp/model.h"

namespace weft::scenarios {

QpRules::QpRules(World& world, Applications& applications, Traffic& traffic, Verdicts& verdicts)
    : world_(world),
      applications_(applications),
      breach_(world.queue()),
      calls_(verdicts, "qp_refuses_only_with_cause"),
      sends_(verdicts, "qp_sends_what_was_posted"),
      answers_(verdicts, "qp_answers_what_came"),
      timers_(verdicts, "qp_waits_as_agreed"),
      completions_(verdicts, "qp_completes_truly"),
      states_(verdicts, "qp_changes_only_with_cause") {
  world.fabric().data_plane().set_watcher(*this);
  traffic.set_watcher(*this);
}

QpRules::~QpRules() = default;

QpModel* QpRules::Find(const Key& key) {
  const auto found = models_.find(key);
  if (found == models_.end() || found->second == nullptr || breach_.found()) return nullptr;
  QpModel& model = *found->second;
  if (!model.is_following()) return nullptr;
  if (model.BeginStep()) touched_.push_back(key);
  return &model;
}

QpModel* QpRules::Follow(const Key& key) {
  if (!models_.contains(key) && applications_.all().size() <= kMostApplications) {
    if (world_.booted_host(key.first) == nullptr) return nullptr;
    const hca_model::Qp* qp = world_.host(key.first)->adapter().FindQp(key.second);
    if (qp == nullptr) return nullptr;
    const bool is_held = std::ranges::any_of(applications_.all(), [&](const Application& holder) {
      return holder.node == key.first && holder.qp() != nullptr && holder.qpn() == key.second;
    });
    std::unique_ptr<QpModel>& model = models_[key];
    if (is_held) {
      model = std::make_unique<QpModel>(*this, key.first, key.second, qp->type(), qp->attributes());
    }
  }
  return Find(key);
}

std::vector<QpRules::Key> QpRules::KeysOn(NodeId node) const {
  std::vector<Key> keys;
  for (auto next = models_.lower_bound({node, Qpn(0)});
       next != models_.end() && next->first.first == node; ++next) {
    keys.push_back(next->first);
  }
  return keys;
}

void QpRules::OnEvent(const mad::Event& event) {
  if (models_.empty()) return;
  if (const auto* change = std::get_if<mad::StateChanged>(&event.body)) {
    if (change->subject == mad::Subject::kNode && change->from == "PAUSED") {
      resumed_[event.node] = event.time;
    }
    if (change->subject != mad::Subject::kQp) return;
    const Key key(event.node, Qpn(static_cast<uint32_t>(change->number)));
    if (QpModel* model = Find(key)) model->OnTransition(*change);
    if (change->to == "RESET" || change->to == "DESTROYED") models_.erase(key);
  } else if (const auto* raised = std::get_if<mad::Raised>(&event.body)) {
    if (raised->subject != mad::Subject::kQp) return;
    QpModel* model = Find({event.node, Qpn(static_cast<uint32_t>(raised->number))});
    if (model != nullptr) model->OnRaised(*raised);
  } else if (const auto* waiting = std::get_if<mad::Waiting>(&event.body)) {
    if (waiting->subject != mad::Subject::kQp) return;
    QpModel* model = Find({event.node, Qpn(static_cast<uint32_t>(waiting->number))});
    if (model != nullptr) model->OnWaiting(*waiting);
  } else if (const auto* lost = std::get_if<mad::DataLost>(&event.body)) {
    for (const Key& key : touched_) {
      const auto found = models_.find(key);
      if (found != models_.end() && found->second != nullptr) found->second->OnLoss(lost->packets);
    }
  } else if (const auto* timer = std::get_if<mad::TimerFired>(&event.body)) {
    if (timer->name != "RC ACK timeout") return;
    // The event names no QP, and that one may have migrated by the time it shows itself.
    for (const Key& key : KeysOn(event.node)) Find(key);
    ack_timer_has_fired_ = has_work();
  }
}

void QpRules::EndStep() {
  for (const Key& key : touched_) {
    const auto found = models_.find(key);
    if (found != models_.end() && found->second != nullptr) found->second->EndStep();
  }
  touched_.clear();
  ack_timer_has_fired_ = false;
  breach_.EndStep();
}

void QpRules::OnSubmitted(fabric::PortRef from, const fabric::Burst& burst) {
  if (QpModel* model = Find({from.node, burst.sender.qpn})) model->OnSubmitted(from.port, burst);
}

void QpRules::OnLeft(const fabric::Incarnation& sender, bool is_response, uint32_t packets) {
  if (QpModel* model = Find({sender.node, sender.qpn})) model->OnLeft(is_response, packets);
}

void QpRules::OnArrived(fabric::PortRef at, const fabric::Burst& burst) {
  if (!IsMulticast(burst.destination_lid)) {
    if (QpModel* model = Follow({at.node, burst.destination_qp})) model->OnArrived(at.port, burst);
    return;
  }
  for (const Key& key : KeysOn(at.node)) {
    QpModel* model = Find(key);
    if (model != nullptr && model->IsMemberFor(at.port, burst)) model->OnArrived(at.port, burst);
  }
}

void QpRules::BeforePost(const Application& application, const mad::SendRequest& request) {
  called_ = Follow({application.node, application.qpn()});
  if (called_ != nullptr) called_->BeforePost(request);
}

void QpRules::BeforePost(const Application& application, const mad::ReceiveRequest& request) {
  called_ = Follow({application.node, application.qpn()});
  if (called_ != nullptr) called_->BeforePost(request);
}

void QpRules::BeforeAttach(const Application& application, const Gid& mgid, Lid mlid,
                           bool attaches) {
  called_ = Follow({application.node, application.qpn()});
  if (called_ != nullptr) called_->BeforeAttach(mgid, mlid, attaches);
}

void QpRules::AfterCall(const absl::Status& status) {
  if (QpModel* model = std::exchange(called_, nullptr)) model->AfterCall(status.code());
}

void QpRules::OnCompletion(const Application& application, const mad::Completion& completion) {
  if (QpModel* model = Find({application.node, application.qpn()})) model->OnCompletion(completion);
}

}  // namespace weft::scenarios
