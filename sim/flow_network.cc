#include "sim/flow_network.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

namespace weft::sim {
namespace {

// The network whose flows are in the process's engine.
FlowNetwork* engine_holder = nullptr;

}  // namespace

FlowNetwork::~FlowNetwork() {
  queue_.Cancel(wake_);
  if (engine_holder == this) LeaveEngine();
}

absl::Status FlowNetwork::Prepare() {
  std::string error;
  engine_ = SharingEngine::Load(error);
  if (engine_ != nullptr) return absl::OkStatus();
  return absl::UnavailableError("data needs SimGrid, which cannot be loaded: " + error);
}

FlowNetwork::FlowId FlowNetwork::Start(const std::vector<Link>& links, uint64_t bytes,
                                       EventQueue::Step on_end) {
  CatchUp();
  ledger_.Add(++last_id_, links);
  engine_->Start(last_id_, ledger_.EngineLinks(last_id_), bytes);
  flows_.emplace(last_id_, Flow{bytes, bytes, queue_.cause(), std::move(on_end)});
  // The shares are worked out once, after all else that happens in this nanosecond.
  WakeAt(queue_.now());
  return last_id_;
}

uint64_t FlowNetwork::BytesCarried(FlowId id) {
  CatchUp();
  const Flow& flow = flows_.at(id);
  return flow.bytes - BytesLeft(id, flow);
}

void FlowNetwork::Cancel(FlowId id) {
  CatchUp();
  if (flows_.extract(id).mapped().bytes_left != 0) {
    engine_->Cancel(id);
    ledger_.Remove(id, queue_.now());
  }
  WakeAt(queue_.now());
}

void FlowNetwork::RereadArbitration(uint64_t link) {
  if (ledger_.RereadArbitration(link)) WakeAt(queue_.now());
}

void FlowNetwork::CatchUp() {
  if (engine_holder != this) TakeEngine();
  if (reached_ == queue_.now()) return;
  reached_ = queue_.now();
  for (const FlowId id : engine_->AdvanceTo(static_cast<double>((reached_ - origin_).count()))) {
    flows_.at(id).bytes_left = 0;
    ledger_.Remove(id, reached_);
    ended_.push_back(id);
  }
}

void FlowNetwork::TakeEngine() {
  if (engine_holder != nullptr) engine_holder->LeaveEngine();
  engine_holder = this;
  if (flows_.empty()) reached_ = queue_.now();
  origin_ = reached_;
  for (const auto& [id, flow] : flows_) {
    if (flow.bytes_left != 0) engine_->Start(id, ledger_.EngineLinks(id), flow.bytes_left);
  }
}

void FlowNetwork::LeaveEngine() {
  for (auto& [id, flow] : flows_) flow.bytes_left = BytesLeft(id, flow);
  engine_->Reset();
  engine_holder = nullptr;
}

uint64_t FlowNetwork::BytesLeft(FlowId id, const Flow& flow) {
  if (flow.bytes_left == 0) return 0;
  const auto left = static_cast<uint64_t>(std::llround(engine_->BytesLeft(id)));
  return std::clamp<uint64_t>(left, 1, flow.bytes_left);
}

void FlowNetwork::WakeAt(Time time) {
  if (queue_.IsPending(wake_) && wake_time_ == time) return;
  queue_.Cancel(wake_);
  wake_time_ = time;
  wake_ = queue_.At(time, [this] { Wake(); });
}

void FlowNetwork::Wake() {
  CatchUp();
  for (const FlowId id : std::exchange(ended_, {})) {
    if (auto ended = flows_.extract(id)) {
      queue_.set_cause(ended.mapped().cause);
      ended.mapped().on_end();
    }
  }
  if (queue_.IsPending(wake_)) return;  // An `on_end` has started or cancelled a flow.
  CatchUp();
  // Each busy period starts the engine's clock afresh, so its age does not affect rounding.
  if (flows_.empty()) return LeaveEngine();
  ledger_.Update(*engine_, queue_.now());
  const double end = std::ceil(engine_->NextChange() - SharingEngine::kPrecision / 2);
  WakeAt(std::max(origin_ + Duration(static_cast<int64_t>(end)), queue_.now() + Duration(1)));
}

}  // namespace weft::sim
