// The commands about completion queues, shared receive queues and QPs.
#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "programs/kernel/uverbs/attributes.h"
#include "programs/kernel/uverbs/context.h"

namespace weft::programs {
namespace {

bool FitsLimits(const ib_uverbs_create_qp& input) {
  return input.max_send_wr <= kMostWorkRequests && input.max_send_sge <= kMostScatterEntries &&
         input.max_inline_data <= kMostInlineBytes &&
         (input.is_srq != 0 ||
          (input.max_recv_wr <= kMostWorkRequests && input.max_recv_sge <= kMostScatterEntries));
}

}  // namespace

int VerbsContext::CreateCompChannel(const ib_uverbs_create_comp_channel& input, Call& call) {
  std::shared_ptr<EventPipe> pipe = EventPipe::Create(
      pacer_, sizeof(ib_uverbs_comp_event_desc), call.command.new_descriptor, [this] {
        std::erase_if(channels_, [](const auto& channel) { return channel.second->is_closed(); });
      });
  if (pipe == nullptr) return errno;
  channels_[pipe->id()] = pipe;
  call.command.new_descriptor_address = input.response;
  return call.Respond(ib_uverbs_create_comp_channel_resp{});
}

int VerbsContext::CreateCq(const ib_uverbs_create_cq& input, Call& call) {
  if (input.cqe == 0 || input.cqe > kMostCompletions || input.comp_vector >= kCompletionVectors) {
    return EINVAL;
  }
  const std::shared_ptr<EventPipe> channel = ObjectAt(channels_, call.command.named_file);
  if (input.comp_channel >= 0 && !channel) return EBADF;
  if (cqs_.size() == kMostQueues) return ENOMEM;
  std::unique_ptr<Ring> ring = rings_->NewRing(input.cqe, sizeof(ib_uverbs_wc));
  if (!ring) return ENOMEM;
  const uint32_t handle = NewHandle();
  call.Respond(ib_uverbs_create_cq_resp{handle, ring->capacity()},
               rxe_create_cq_resp{ring->place()});
  cqs_[handle] = std::make_shared<UserCq>(adapter_, pacer_, std::move(ring),
                                          EventSource(async_events_, input.user_handle),
                                          EventSource(channel, input.user_handle));
  return 0;
}

int VerbsContext::ResizeCq(const ib_uverbs_resize_cq& input, Call& call) {
  const std::shared_ptr cq = ObjectAt(cqs_, input.cq_handle);
  if (!cq || input.cqe > kMostCompletions || input.cqe < std::max(cq->ring().unconsumed(), 1U)) {
    return EINVAL;
  }
  std::unique_ptr<Ring> ring = rings_->NewRing(input.cqe, sizeof(ib_uverbs_wc));
  if (!ring) return ENOMEM;
  cq->Resize(std::move(ring));
  return call.Respond(ib_uverbs_resize_cq_resp{cq->ring().capacity()},
                      rxe_resize_cq_resp{cq->ring().place()});
}

int VerbsContext::ReqNotifyCq(const ib_uverbs_req_notify_cq& input, Call& /*call*/) {
  const std::shared_ptr cq = ObjectAt(cqs_, input.cq_handle);
  if (!cq) return EINVAL;
  cq->Arm(input.solicited_only != 0);
  return 0;
}

int VerbsContext::DestroyCq(const ib_uverbs_destroy_cq& input, Call& call) {
  if (const int error = CheckUnused(cqs_, input.cq_handle)) return error;
  const std::shared_ptr cq = std::move(cqs_.extract(input.cq_handle).mapped());
  return call.Respond(
      ib_uverbs_destroy_cq_resp{cq->completion_events().Close(), cq->async_events().Close()});
}

int VerbsContext::CreateSrq(const ib_uverbs_create_srq& input, Call& call) {
  const DomainUse domain = ObjectAt(domains_, input.pd_handle);
  if (!domain || input.max_wr == 0 || input.max_wr > kMostWorkRequests ||
      input.max_sge > kMostScatterEntries) {
    return EINVAL;
  }
  if (srqs_.size() == kMostQueues) return ENOMEM;
  const uint32_t entries = std::max(input.max_sge, 1U);
  std::unique_ptr<Ring> ring = rings_->NewRing(input.max_wr, ReceiveEntrySize(entries));
  if (!ring) return ENOMEM;
  const uint32_t handle = NewHandle();
  call.Respond(ib_uverbs_create_srq_resp{handle, ring->capacity(), entries},
               rxe_create_srq_resp{ring->place(), handle});
  srqs_[handle] = std::make_shared<UserReceiveQueue>(domain, std::move(ring), entries,
                                                     EventSource(async_events_, input.user_handle));
  return 0;
}

int VerbsContext::ModifySrq(const ib_uverbs_modify_srq& input, Call& call) {
  const std::shared_ptr srq = ObjectAt(srqs_, input.srq_handle);
  if (!srq) return EINVAL;
  const bool resizes = (input.attr_mask & IBV_SRQ_MAX_WR) != 0;
  const uint32_t size = resizes ? input.max_wr : srq->ring().capacity();
  const uint32_t limit = (input.attr_mask & IBV_SRQ_LIMIT) != 0 ? input.srq_limit : srq->limit();
  if (size > kMostWorkRequests || size < std::max({srq->posted(), limit, 1U})) return EINVAL;
  if (resizes) {
    std::unique_ptr<Ring> ring = rings_->NewRing(size, ReceiveEntrySize(srq->scatter_entries()));
    if (!ring) return ENOMEM;
    // The command has no response, so the provider says where it wants the new ring's place.
    const auto extra = StructAt<rxe_modify_srq_cmd>(call.input.substr(sizeof(input)));
    if (!call.command.memory->CopyOut(extra.mmap_info_addr, BytesOf(ring->place()))) return EFAULT;
    srq->Resize(std::move(ring));
  }
  srq->set_limit(limit);
  return 0;
}

int VerbsContext::QuerySrq(const ib_uverbs_query_srq& input, Call& call) {
  const std::shared_ptr srq = ObjectAt(srqs_, input.srq_handle);
  if (!srq) return EINVAL;
  return call.Respond(
      ib_uverbs_query_srq_resp{srq->ring().capacity(), srq->scatter_entries(), srq->limit()});
}

int VerbsContext::DestroySrq(const ib_uverbs_destroy_srq& input, Call& call) {
  if (const int error = CheckUnused(srqs_, input.srq_handle)) return error;
  return call.Respond(
      ib_uverbs_destroy_srq_resp{srqs_.extract(input.srq_handle).mapped()->events().Close()});
}

int VerbsContext::CreateQp(const ib_uverbs_create_qp& input, Call& call) {
  if (input.qp_type < IBV_QPT_RC || input.qp_type > IBV_QPT_UD) return EOPNOTSUPP;
  UserQp::Parts parts{.type = static_cast<ibv_qp_type>(input.qp_type),
                      .domain = ObjectAt(domains_, input.pd_handle),
                      .send_cq = ObjectAt(cqs_, input.send_cq_handle),
                      .receive_cq = ObjectAt(cqs_, input.recv_cq_handle),
                      .shares_receives = input.is_srq != 0,
                      .signals_all = input.sq_sig_all != 0};
  if (parts.shares_receives) parts.receives = ObjectAt(srqs_, input.srq_handle);
  if (!parts.domain || !parts.send_cq || !parts.receive_cq || !FitsLimits(input) ||
      (parts.shares_receives && !parts.receives)) {
    return EINVAL;
  }
  if (qps_.size() == kMostQueues) return ENOMEM;

  rxe_create_qp_resp places{};
  ibv_qp_cap& granted = parts.capacities;
  if (!parts.shares_receives) {
    granted.max_recv_sge = std::max(input.max_recv_sge, 1U);
    auto ring = rings_->NewRing(input.max_recv_wr, ReceiveEntrySize(granted.max_recv_sge));
    if (!ring) return ENOMEM;
    granted.max_recv_wr = ring->capacity();
    places.rq_mi = ring->place();
    parts.receives = std::make_shared<UserReceiveQueue>(
        parts.domain, std::move(ring), granted.max_recv_sge, EventSource(nullptr, 0));
  }
  granted.max_send_sge = std::max(input.max_send_sge, 1U);
  granted.max_inline_data =
      std::max<uint32_t>(input.max_inline_data, granted.max_send_sge * sizeof(ibv_sge));
  parts.sends = rings_->NewRing(input.max_send_wr,
                                SendEntrySize(granted.max_send_sge, granted.max_inline_data));
  if (!parts.sends) return ENOMEM;
  granted.max_send_wr = parts.sends->capacity();
  places.sq_mi = parts.sends->place();

  const absl::StatusOr<Qpn> number = adapter_.TakeNumber();
  if (!number.ok()) return ErrnoOf(number.status());
  const uint32_t handle = parts.handle = NewHandle();
  call.Respond(
      ib_uverbs_create_qp_resp{handle, number->value(), granted.max_send_wr, granted.max_recv_wr,
                               granted.max_send_sge, granted.max_recv_sge, granted.max_inline_data},
      places);
  qps_[handle] = std::make_shared<UserQp>(adapter_, *rings_, std::move(parts),
                                          EventSource(async_events_, input.user_handle), *number);
  return 0;
}

// The command and its response each begin as the plain ones do, less the response's address.
int VerbsContext::CreateQpEx(size_t room, Call& call) {
  if (room < sizeof(ib_uverbs_ex_create_qp_resp)) return ENOSPC;
  const auto extras = StructAt<ib_uverbs_ex_create_qp>(call.input);
  if (extras.comp_mask != 0 || extras.create_flags != 0) return EOPNOTSUPP;
  const std::string plain = absl::StrCat(BytesOf(uint64_t{0}), call.input);
  if (const int error = CreateQp(StructAt<ib_uverbs_create_qp>(plain), call)) return error;
  const auto places = StructAt<rxe_create_qp_resp>(call.response, sizeof(ib_uverbs_create_qp_resp));
  const ib_uverbs_ex_create_qp_resp response{
      .base = StructAt<ib_uverbs_create_qp_resp>(call.response),
      .response_length = sizeof(response)};
  call.response = std::string(BytesOf(response));
  call.response.resize(room);
  return call.Respond(places);
}

int VerbsContext::ModifyQp(const ib_uverbs_modify_qp& input, Call& /*call*/) {
  const std::shared_ptr user = ObjectAt(qps_, input.qp_handle);
  const std::optional<mad::QpChange> change = QpChangeOf(input);
  if (!user || !change) return EINVAL;
  // Another thread's doorbell may be on its way still.
  if (user->qp().state() == IBV_QPS_RTS) user->RingDoorbell(address_handles_).IgnoreError();
  const absl::Status status = user->qp().Modify(*change);
  // An errno does not say which attribute was wrong.
  if (!status.ok()) host_.env().Log(mad::Severity::kInfo, "verbs", std::string(status.message()));
  return ErrnoOf(status);
}

int VerbsContext::QueryQp(const ib_uverbs_query_qp& input, Call& call) {
  const std::shared_ptr user = ObjectAt(qps_, input.qp_handle);
  if (!user) return EINVAL;
  const ibv_qp_cap& granted = user->parts().capacities;
  ib_uverbs_query_qp_resp response = QueryResponseOf(user->qp().attributes());
  response.max_send_wr = granted.max_send_wr;
  response.max_recv_wr = granted.max_recv_wr;
  response.max_send_sge = granted.max_send_sge;
  response.max_recv_sge = granted.max_recv_sge;
  response.max_inline_data = granted.max_inline_data;
  response.sq_sig_all = user->parts().signals_all ? 1 : 0;
  response.sq_draining = user->qp().is_draining() ? 1 : 0;
  return call.Respond(response);
}

int VerbsContext::DestroyQp(const ib_uverbs_destroy_qp& input, Call& call) {
  const std::shared_ptr user = ObjectAt(qps_, input.qp_handle);
  if (!user) return EINVAL;
  if (user->qp().groups() != 0) return EBUSY;
  qps_.erase(input.qp_handle);
  return call.Respond(ib_uverbs_destroy_qp_resp{user->events().Close()});
}

// The requests are in the ring, and this is only the doorbell.
int VerbsContext::PostSend(const ib_uverbs_post_send& input, Call& /*call*/) {
  const std::shared_ptr user = ObjectAt(qps_, input.qp_handle);
  if (!user || input.wr_count != 0) return EINVAL;
  return ErrnoOf(user->RingDoorbell(address_handles_));
}

// The preloaded library rings this doorbell for a QP in ERR.
int VerbsContext::PostRecv(const ib_uverbs_post_recv& input, Call& /*call*/) {
  const std::shared_ptr user = ObjectAt(qps_, input.qp_handle);
  if (!user || input.wr_count != 0) return EINVAL;
  user->qp().OnReceivesPosted();
  return 0;
}

int VerbsContext::AttachMcast(const ib_uverbs_attach_mcast& input, Call& /*call*/) {
  const std::shared_ptr user = ObjectAt(qps_, input.qp_handle);
  if (!user) return EINVAL;
  if (user->qp().groups() == kMostGroupsPerQp) return ENOMEM;
  return ErrnoOf(user->qp().AttachMulticast(mad::ReadGid(input.gid), Lid(input.mlid)));
}

int VerbsContext::DetachMcast(const ib_uverbs_detach_mcast& input, Call& /*call*/) {
  const std::shared_ptr user = ObjectAt(qps_, input.qp_handle);
  if (!user) return EINVAL;
  return ErrnoOf(user->qp().DetachMulticast(mad::ReadGid(input.gid), Lid(input.mlid)));
}

}  // namespace weft::programs
