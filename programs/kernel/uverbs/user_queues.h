// A program's completion queues, receive queues and QPs: the adapter's, on rings that it maps.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "hca_model/qp/qp.h"
#include "programs/kernel/event_pipe.h"
#include "programs/kernel/uverbs/ring.h"
#include "programs/kernel/uverbs/work_entries.h"

namespace weft::programs {

// What holds a copy keeps the domain from being freed.
using DomainUse = std::shared_ptr<const hca_model::ProtectionDomain>;

// The events of one object on one pipe. The program knows the object by `tag`.
class EventSource {
 public:
  // With no pipe, events go nowhere.
  EventSource(std::shared_ptr<EventPipe> pipe, uint64_t tag) : pipe_(std::move(pipe)), tag_(tag) {}

  void RaiseAsync(ibv_event_type event);
  void RaiseCompletion();
  // Takes back the events that are unread, and returns how many the program has read. The library
  // waits for as many acknowledgements before it frees the object.
  uint32_t Close();

 private:
  const std::shared_ptr<EventPipe> pipe_;
  const uint64_t tag_;
  uint32_t raised_ = 0;
};

class UserCq final : public hca_model::CompletionQueue {
 public:
  UserCq(hca_model::Adapter& adapter, Pacer& pacer, std::unique_ptr<Ring> ring,
         EventSource async_events, EventSource completion_events)
      : adapter_(adapter),
        pacer_(pacer),
        ring_(std::move(ring)),
        async_events_(std::move(async_events)),
        completion_events_(std::move(completion_events)) {}

  const Ring& ring() const { return *ring_; }
  // `ring` has room for the completions that wait.
  void Resize(std::unique_ptr<Ring> ring);

  EventSource& async_events() { return async_events_; }
  EventSource& completion_events() { return completion_events_; }

 private:
  bool Store(hca_model::WorkCompletion completion) override;
  void OnNotify() override { completion_events_.RaiseCompletion(); }
  void OnOverrun() override { async_events_.RaiseAsync(IBV_EVENT_CQ_ERR); }

  hca_model::Adapter& adapter_;
  Pacer& pacer_;
  std::unique_ptr<Ring> ring_;
  EventSource async_events_;
  EventSource completion_events_;
};

// Posting to it rings no doorbell, so the ring is read when a message comes.
class UserReceiveQueue final : public hca_model::ReceiveQueue {
 public:
  UserReceiveQueue(const DomainUse& domain, std::unique_ptr<Ring> ring, uint32_t scatter_entries,
                   EventSource events)
      : ReceiveQueue(*domain),
        domain_use_(domain),
        ring_(std::move(ring)),
        scatter_entries_(scatter_entries),
        events_(std::move(events)) {}

  const Ring& ring() const { return *ring_; }
  uint32_t scatter_entries() const { return scatter_entries_; }
  // `ring` has room for the requests that wait.
  void Resize(std::unique_ptr<Ring> ring);

  uint32_t posted() const override { return ring_->unread(); }
  EventSource& events() { return events_; }

 private:
  hca_model::ReceiveWork Pop() override;
  void OnLimitReached() override { events_.RaiseAsync(IBV_EVENT_SRQ_LIMIT_REACHED); }

  const DomainUse domain_use_;
  std::unique_ptr<Ring> ring_;
  const uint32_t scatter_entries_;
  EventSource events_;
};

class UserQp final : private hca_model::Qp::Owner {
 public:
  struct Parts {
    ibv_qp_type type;
    uint32_t handle = 0;
    DomainUse domain;
    std::shared_ptr<UserCq> send_cq;
    std::shared_ptr<UserCq> receive_cq;
    std::shared_ptr<UserReceiveQueue> receives;
    std::unique_ptr<Ring> sends;
    ibv_qp_cap capacities;
    bool shares_receives = false;
    bool signals_all = false;
  };

  // `file` holds the rings, and must outlive the QP.
  UserQp(hca_model::Adapter& adapter, RingFile& file, Parts parts, EventSource events, Qpn number);
  ~UserQp() override;

  hca_model::Qp& qp() { return qp_; }
  const Parts& parts() const { return parts_; }
  EventSource& events() { return events_; }

  // Takes what the program has posted. Before RTS it drops that, and fails.
  absl::Status RingDoorbell(const AddressHandles& handles);

 private:
  void OnEvent(ibv_event_type event) override;
  void OnSendsRetired(uint32_t count) override { parts_.sends->Release(count); }
  void OnState(ibv_qp_state state) override;

  RingFile& file_;
  const Parts parts_;
  EventSource events_;
  hca_model::Qp qp_;
};

}  // namespace weft::programs
