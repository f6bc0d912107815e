#include "scenarios/world/traffic.h"

#include <algorithm>

#include "mad/support/status_macros.h"
#include "scenarios/world/world.h"

namespace weft::scenarios {

std::shared_ptr<Batch> Traffic::NewBatch(const std::string& name) {
  return batches_[name] = std::make_shared<Batch>();
}

absl::StatusOr<mad::QueuePair*> Traffic::Watch(Application& application) {
  mad::QueuePair* qp = application.qp();
  if (qp == nullptr) return absl::FailedPreconditionError("it has no QP");
  qp->set_completion_handler([this, &application](const mad::Completion& done) {
    if (watcher_ != nullptr) watcher_->OnCompletion(application, done);
    OnCompletion(done);
  });
  return qp;
}

absl::Status Traffic::Report(absl::Status status) const {
  if (watcher_ != nullptr) watcher_->AfterCall(status);
  return status;
}

void Traffic::Expect(const Application& application, const std::shared_ptr<Batch>& batch) {
  const auto [work, is_new] = works_.try_emplace(last_id_, Work{batch, {&application}});
  if (is_new) ++batch->posted;
  ++work->second.requests_left;
}

absl::Status Traffic::PostSend(Application& application, const std::shared_ptr<Batch>& batch,
                               mad::SendRequest request, uint64_t bytes) {
  WEFT_ASSIGN_OR_RETURN(mad::QueuePair* const qp, Watch(application));
  request.id = ++last_id_;
  do {
    request.length = static_cast<uint32_t>(std::min<uint64_t>(bytes, mad::kLongestMessage));
    if (watcher_ != nullptr) watcher_->BeforePost(application, request);
    WEFT_RETURN_IF_ERROR(Report(qp->PostSend(request)));
    Expect(application, batch);
    bytes -= request.length;
  } while (bytes != 0);

  auto& posters = posters_[{application.node, qp->number()}];
  if (posters.empty() || posters.back().second != &application) {
    posters.emplace_back(world_.queue().now(), &application);
  }
  return absl::OkStatus();
}

absl::Status Traffic::PostReceive(Application& application, const std::shared_ptr<Batch>& batch,
                                  uint32_t bytes) {
  WEFT_ASSIGN_OR_RETURN(mad::QueuePair* const qp, Watch(application));
  const mad::ReceiveRequest request{.id = ++last_id_, .length = bytes};
  if (watcher_ != nullptr) watcher_->BeforePost(application, request);
  WEFT_RETURN_IF_ERROR(Report(qp->PostReceive(request)));
  Expect(application, batch);
  return absl::OkStatus();
}

absl::Status Traffic::SetAttached(Application& application, const Gid& mgid, Lid mlid,
                                  bool attaches) {
  WEFT_ASSIGN_OR_RETURN(mad::QueuePair* const qp, Watch(application));
  if (watcher_ != nullptr) watcher_->BeforeAttach(application, mgid, mlid, attaches);
  return Report(attaches ? qp->AttachMulticast(mgid, mlid) : qp->DetachMulticast(mgid, mlid));
}

void Traffic::OnCompletion(const mad::Completion& completion) {
  Work& work = works_.at(completion.id);
  if (work.result.status == IBV_WC_SUCCESS) work.result.status = completion.status;
  work.result.bytes += completion.length;
  if (--work.requests_left != 0) return;
  work.result.time = world_.queue().now();
  work.result.payload = completion.payload;
  work.batch->results.push_back(std::move(work.result));
  works_.erase(completion.id);
}

const Application* Traffic::PosterOf(NodeId node, Qpn qpn, Time time) const {
  const auto posters = posters_.find({node, qpn});
  if (posters == posters_.end()) return nullptr;
  const Application* last = nullptr;
  for (const auto& [since, application] : posters->second) {
    if (since <= time) last = application;
  }
  return last;
}

}  // namespace weft::scenarios
