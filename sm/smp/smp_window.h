// Keeps a bounded number of directed SMPs on the wire, since VL15 drops what it cannot buffer.
// Nothing is queued here: a Job is asked for its next SMP when there is room for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "mad/agent.h"
#include "mad/env.h"
#include "sm/config/options.h"
#include "sm/ledger/write_ledger.h"
#include "sm/subnet.h"

namespace weft::sm {

// One phase's worth of SMPs.
class Job {
 public:
  virtual ~Job() = default;

  // Sends at most one SMP. False if nothing is left to do, unless an answer brings more.
  virtual bool Advance() = 0;
  // Runs once, when all has been answered. It sends nothing.
  virtual void Finish() {}
};

// For a Set of a table: whether it was answered, and with what was written.
template <typename Table>
absl::Status CheckEcho(const absl::StatusOr<Table>& echo, const Table& written) {
  if (!echo.ok()) return echo.status();
  return *echo == written ? absl::OkStatus() : absl::DataLossError("it was not taken");
}

class SmpWindow {
 public:
  using Done = absl::AnyInvocable<void()>;

  // The arguments must outlive it. `agent` is one of the directed class. `options` may change
  // between jobs. `ledger` is told of each Set that may still be under way when it has ended.
  SmpWindow(mad::Env& env, mad::Agent& agent, const Options& options, WriteLedger& ledger);

  // Cancels the running job and starts this one. `done` runs from a timer, and may destroy this
  // object.
  void Run(std::unique_ptr<Job> job, Done done);
  // Drops the running job, if any, with no callback. Not for the job itself to call.
  void Cancel();

  // For the running job. `on_answer` takes a `const absl::StatusOr<Attribute>&`, always runs, but
  // never inside the call, and may send one SMP. DEADLINE_EXCEEDED means that no answer came.
  template <typename Attribute, typename Handler>
  void Get(const DirectedPath& path, uint32_t modifier, Handler on_answer) {
    Exchange(mad::Method::kGet, path, modifier, Attribute(), options_.smp_retry.timeout,
             std::move(on_answer));
  }
  template <typename Attribute, typename Handler>
  void Set(const DirectedPath& path, uint32_t modifier, const Attribute& value, Handler on_answer) {
    Set(path, modifier, value, options_.smp_retry.timeout, std::move(on_answer));
  }
  // The same, for a Set that may take a node longer than the usual timeout.
  template <typename Attribute, typename Handler>
  void Set(const DirectedPath& path, uint32_t modifier, const Attribute& value, Duration timeout,
           Handler on_answer) {
    Exchange(mad::Method::kSet, path, modifier, value, timeout, std::move(on_answer));
  }

  // A node that answers nothing is noted, and SMPs to it or through it then fail at once, so that
  // a switch that dies does not cost a timeout for each port behind it. This clears the notes.
  void ForgetSilentPaths() { silent_paths_.clear(); }

  // SMPs carry the usual M_Key, unless the port at the end of their path is known to hold another.
  void UseKey(const DirectedPath& path, MKey held);
  // Forgets what is known of ports' keys. The usual key is then `usual`, or ours if that is 0.
  void ResetKeys(MKey usual);

  bool has_job() const { return job_ != nullptr; }
  bool is_idle() const { return free_slots_.size() == slots_.size(); }
  uint64_t requests() const { return requests_; }

 private:
  // The MAD is meaningless unless the status is OK.
  using RawHandler = absl::AnyInvocable<void(const absl::Status&, const mad::Mad&)>;

  struct Slot {
    DirectedPath path;
    mad::AttributeId attribute = 0;
    uint32_t modifier = 0;
    std::optional<Time> set_repeated_at;  // While a Set awaits its answer.
    RawHandler handler;
    Handle call;
    mad::Timer refusal;
  };

  template <typename Attribute, typename Handler>
  void Exchange(mad::Method method, const DirectedPath& path, uint32_t modifier,
                const Attribute& value, Duration timeout, Handler on_answer) {
    mad::Mad request = mad::MakeDirectedSmp(method, Attribute::kId, modifier, path);
    Send(request.set_payload(value), path, timeout,
         [on_answer = std::move(on_answer)](const absl::Status& status, const mad::Mad& response) {
           using Answer = absl::StatusOr<Attribute>;
           on_answer(status.ok() ? Answer(response.payload<Attribute>()) : Answer(status));
         });
  }

  void Send(mad::Mad& request, const DirectedPath& path, Duration timeout, RawHandler&& handler);
  MKey KeyFor(const DirectedPath& path) const;
  bool CrossesSilentNode(DirectedPath path) const;
  void OnResponse(Slot& slot, const absl::StatusOr<mad::Message>& response);
  void NoteSilence(Slot& slot);
  void ProbeForLife(Slot& slot);
  void EndUnanswered(Slot& slot);
  void End(Slot& slot, const absl::Status& status, const mad::Mad& response);
  void Fill();

  mad::Env& env_;
  mad::Agent& agent_;
  const Options& options_;
  WriteLedger& ledger_;
  std::unique_ptr<Job> job_;
  Done done_;
  mad::Timer done_timer_;
  std::vector<Slot> slots_;
  std::vector<Slot*> free_slots_;
  absl::flat_hash_set<DirectedPath> silent_paths_;
  MKey usual_key_;
  absl::flat_hash_map<DirectedPath, MKey> foreign_keys_;
  uint64_t requests_ = 0;
};

}  // namespace weft::sm
