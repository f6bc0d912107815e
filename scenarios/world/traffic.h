// The work that a scenario's applications post to their QPs, and what becomes of it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mad/support/time.h"
#include "mad/verbs.h"
#include "scenarios/world/applications.h"

namespace weft::scenarios {

// What one line posted.
struct Batch {
  struct Result {
    const Application* application = nullptr;
    Time time;
    ibv_wc_status status = IBV_WC_SUCCESS;
    uint64_t bytes = 0;
    std::vector<uint8_t> payload;
  };

  size_t posted = 0;
  std::vector<Result> results;  // In the order of their completion.
};

// Sees each call on an application's QP just before it is made, and what becomes of it.
class WorkWatcher {
 public:
  virtual ~WorkWatcher() = default;

  virtual void BeforePost(const Application& application, const mad::SendRequest& request) = 0;
  virtual void BeforePost(const Application& application, const mad::ReceiveRequest& request) = 0;
  virtual void BeforeAttach(const Application& application, const Gid& mgid, Lid mlid,
                            bool attaches) = 0;
  virtual void AfterCall(const absl::Status& status) = 0;
  virtual void OnCompletion(const Application& application, const mad::Completion& completion) = 0;
};

class Traffic {
 public:
  // `world` must outlive it.
  explicit Traffic(World& world) : world_(world) {}

  // It takes the name from any batch that had it.
  std::shared_ptr<Batch> NewBatch(const std::string& name);
  // Empty if the line that names it has failed.
  const Batch& batch(const std::string& name) const {
    const auto found = batches_.find(name);
    return found != batches_.end() ? *found->second : no_batch_;
  }

  // Both fill in the request's ID. FAILED_PRECONDITION if the application has no QP.
  //
  // An RDMA of more `bytes` than a message holds is posted as several and has one result, which
  // comes with the last of them and has the first status that is no success.
  absl::Status PostSend(Application& application, const std::shared_ptr<Batch>& batch,
                        mad::SendRequest request, uint64_t bytes);
  absl::Status PostReceive(Application& application, const std::shared_ptr<Batch>& batch,
                           uint32_t bytes);

  // Attaches its QP to a multicast group, or detaches it.
  absl::Status SetAttached(Application& application, const Gid& mgid, Lid mlid, bool attaches);

  // `watcher` replaces the last, and must outlive the QPs.
  void set_watcher(WorkWatcher& watcher) { watcher_ = &watcher; }

  bool has_sent() const { return !posters_.empty(); }
  // Who had last posted a send to that QP number by `time`; null if nobody had.
  const Application* PosterOf(NodeId node, Qpn qpn, Time time) const;

 private:
  struct Work {
    std::shared_ptr<Batch> batch;
    Batch::Result result;
    uint64_t requests_left = 0;
  };

  absl::StatusOr<mad::QueuePair*> Watch(Application& application);
  // Notes that a request with the ID `last_id_` was posted.
  void Expect(const Application& application, const std::shared_ptr<Batch>& batch);
  void OnCompletion(const mad::Completion& completion);

  // Tells the watcher how a call has ended.
  absl::Status Report(absl::Status status) const;

  World& world_;
  WorkWatcher* watcher_ = nullptr;
  std::map<std::string, std::shared_ptr<Batch>> batches_;
  const Batch no_batch_;
  std::map<uint64_t, Work> works_;  // By ID.
  uint64_t last_id_ = 0;
  std::map<std::pair<NodeId, Qpn>, std::vector<std::pair<Time, const Application*>>> posters_;
};

}  // namespace weft::scenarios
