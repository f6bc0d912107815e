#include "mad/umad/verbs_qp.h"

#include <cerrno>
#include <utility>

#include "mad/send_request.h"
#include "mad/support/status_macros.h"
#include "mad/wire/field.h"

namespace weft::umad {
namespace {

ibv_gid VerbsGid(const Gid& gid) {
  ibv_gid raw{};
  mad::WriteGid(raw.raw, gid);
  return raw;
}

ibv_ah_attr DatagramRoute(const mad::Address& to, PortNumber port) {
  ibv_ah_attr route{
      .dlid = to.lid.value(), .sl = to.sl, .src_path_bits = to.path_bits, .port_num = port};
  if (to.grh) {
    route.is_global = 1;
    route.grh = {VerbsGid(to.grh->gid), to.grh->flow_label, to.grh->gid_index, to.grh->hop_limit,
                 to.grh->traffic_class};
  }
  return route;
}

// `header` is the room for a GRH at the start of a UD receive.
mad::Address DatagramSource(ibv_context& context, PortNumber port, ibv_wc done, uint8_t* header) {
  mad::Address from{.lid = Lid(done.slid),
                    .qpn = Qpn(done.src_qp),
                    .q_key = QKey(0),
                    .sl = done.sl,
                    .path_bits = done.dlid_path_bits};
  if ((done.wc_flags & IBV_WC_GRH) == 0) return from;
  // The library also reads RoCE's IPv4 header, but fails if the destination is a group.
  auto* grh = reinterpret_cast<ibv_grh*>(header);
  if (ibv_ah_attr back{}; ibv_init_ah_from_wc(&context, port, &done, grh, &back) == 0) {
    from.grh = mad::Grh{mad::ReadGid(back.grh.dgid.raw), back.grh.sgid_index, back.grh.hop_limit,
                        back.grh.traffic_class, back.grh.flow_label};
  } else {
    from.grh = mad::Grh{.gid = mad::ReadGid(grh->sgid.raw), .hop_limit = grh->hop_limit};
  }
  return from;
}

ibv_sge WholeOf(const RegisteredBytes& buffer) {
  return {buffer.address(), static_cast<uint32_t>(buffer.bytes.size()),
          buffer.region ? buffer.region->lkey : 0};
}

ibv_wc_opcode CompletionOpcode(ibv_wr_opcode opcode) {
  if (opcode == IBV_WR_SEND) return IBV_WC_SEND;
  return opcode == IBV_WR_RDMA_READ ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE;
}

}  // namespace

absl::StatusOr<std::unique_ptr<VerbsQp>> VerbsQp::Create(ibv_pd& domain, ibv_comp_channel& channel,
                                                         const mad::QpOptions& options) {
  if (options.number) return absl::UnimplementedError("a real adapter chooses its own QPNs");
  std::unique_ptr<VerbsQp> made(new VerbsQp(options));
  const auto entries = static_cast<int>(options.send_queue_depth + options.receive_queue_depth);
  made->cq_.reset(ibv_create_cq(domain.context, entries, made.get(), &channel, 0));
  if (made->cq_ == nullptr) return VerbsStatus("create a completion queue", errno);
  WEFT_RETURN_IF_ERROR(
      VerbsStatus("arm a completion queue", ibv_req_notify_cq(made->cq_.get(), 0)));
  ibv_qp_init_attr wanted{.qp_context = made.get(),
                          .send_cq = made->cq_.get(),
                          .recv_cq = made->cq_.get(),
                          .cap = {.max_send_wr = options.send_queue_depth,
                                  .max_recv_wr = options.receive_queue_depth,
                                  .max_send_sge = 1,
                                  .max_recv_sge = 1},
                          .qp_type = options.type,
                          .sq_sig_all = 1};
  made->qp_.reset(ibv_create_qp(&domain, &wanted));
  if (made->qp_ == nullptr) return VerbsStatus("create a QP", errno);
  return made;
}

// The adapter moves a QP to ERR by itself, so a remembered state would not do.
ibv_qp_state VerbsQp::state() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr unused{};
  const bool known = ibv_query_qp(qp_.get(), &attributes, IBV_QP_STATE, &unused) == 0;
  return known ? attributes.qp_state : IBV_QPS_ERR;
}

absl::Status VerbsQp::Modify(const mad::QpChange& change) {
  ibv_qp_attr attributes = change.attributes;
  WEFT_RETURN_IF_ERROR(
      VerbsStatus("modify the QP", ibv_modify_qp(qp_.get(), &attributes, change.mask)));
  if ((change.mask & IBV_QP_PORT) != 0) port_ = attributes.port_num;
  if ((change.mask & IBV_QP_STATE) != 0 && attributes.qp_state == IBV_QPS_RESET) {
    for (ibv_wc dropped{}; ibv_poll_cq(cq_.get(), 1, &dropped) > 0;) {
    }
    sends_.clear();
    receives_.clear();
  }
  return absl::OkStatus();
}

absl::Status VerbsQp::CheckSend(const mad::SendRequest& request) const {
  WEFT_RETURN_IF_ERROR(mad::CheckSendRequest(is_datagram() ? IBV_QPT_UD : IBV_QPT_RC, request));
  if (request.opcode != IBV_WR_SEND && !request.remote && request.length != 0) {
    return absl::UnimplementedError("on hardware, RDMA needs the peer's address and R_Key");
  }
  if (state() < IBV_QPS_RTS) return absl::FailedPreconditionError("the QP is not yet in RTS");
  if (sends_.size() >= options_.send_queue_depth) {
    return absl::ResourceExhaustedError("the send queue is full");
  }
  return absl::OkStatus();
}

absl::Status VerbsQp::PostSend(mad::SendRequest request) {
  WEFT_RETURN_IF_ERROR(CheckSend(request));
  request.payload.resize(request.length);
  Posted posted{.id = request.id, .opcode = CompletionOpcode(request.opcode)};
  WEFT_ASSIGN_OR_RETURN(posted.buffer, RegisteredBytes::Create(*qp_->pd, std::move(request.payload),
                                                               IBV_ACCESS_LOCAL_WRITE));
  ibv_sge piece = WholeOf(posted.buffer);
  ibv_send_wr work{.wr_id = ++last_work_id_,
                   .sg_list = &piece,
                   .num_sge = piece.length == 0 ? 0 : 1,
                   .opcode = request.opcode};
  if (is_datagram()) {
    ibv_ah_attr route = DatagramRoute(*request.to, port_);
    posted.destination.reset(ibv_create_ah(qp_->pd, &route));
    if (posted.destination == nullptr) return VerbsStatus("create an address handle", errno);
    work.wr.ud = {posted.destination.get(), request.to->qpn.value(), request.to->q_key.value()};
  } else if (request.remote) {
    work.wr.rdma = {request.remote->address, request.remote->r_key};
  }
  ibv_send_wr* refused = nullptr;
  WEFT_RETURN_IF_ERROR(VerbsStatus("post a send", ibv_post_send(qp_.get(), &work, &refused)));
  sends_.emplace(work.wr_id, std::move(posted));
  return absl::OkStatus();
}

absl::Status VerbsQp::PostReceive(const mad::ReceiveRequest& request) {
  if (request.length > mad::kLongestMessage) {
    return absl::InvalidArgumentError("no message is that long");
  }
  if (state() == IBV_QPS_RESET) return absl::FailedPreconditionError("the QP is in RESET");
  if (receives_.size() >= options_.receive_queue_depth) {
    return absl::ResourceExhaustedError("the receive queue is full");
  }
  std::vector<uint8_t> room(request.length + (is_datagram() ? sizeof(ibv_grh) : 0));
  Posted posted{.id = request.id, .opcode = IBV_WC_RECV};
  WEFT_ASSIGN_OR_RETURN(posted.buffer,
                        RegisteredBytes::Create(*qp_->pd, std::move(room), IBV_ACCESS_LOCAL_WRITE));
  ibv_sge piece = WholeOf(posted.buffer);
  ibv_recv_wr work{
      .wr_id = ++last_work_id_, .sg_list = &piece, .num_sge = piece.length == 0 ? 0 : 1};
  ibv_recv_wr* refused = nullptr;
  WEFT_RETURN_IF_ERROR(VerbsStatus("post a receive", ibv_post_recv(qp_.get(), &work, &refused)));
  receives_.emplace(work.wr_id, std::move(posted));
  return absl::OkStatus();
}

absl::Status VerbsQp::AttachMulticast(const Gid& mgid, Lid mlid) {
  const ibv_gid group = VerbsGid(mgid);
  return VerbsStatus("attach to the group", ibv_attach_mcast(qp_.get(), &group, mlid.value()));
}

absl::Status VerbsQp::DetachMulticast(const Gid& mgid, Lid mlid) {
  const ibv_gid group = VerbsGid(mgid);
  return VerbsStatus("detach from the group", ibv_detach_mcast(qp_.get(), &group, mlid.value()));
}

void VerbsQp::set_completion_handler(CompletionHandler handler) {
  on_completion_ = handler ? std::make_shared<CompletionHandler>(std::move(handler)) : nullptr;
}

void VerbsQp::set_event_handler(EventHandler handler) {
  on_event_ = handler ? std::make_shared<EventHandler>(std::move(handler)) : nullptr;
}

void VerbsQp::DeliverCompletions() {
  // Armed first, so that a completion that comes after the last poll raises a new event.
  ibv_req_notify_cq(cq_.get(), 0);
  const std::weak_ptr<bool> alive = alive_;
  for (ibv_wc done{}; !alive.expired() && ibv_poll_cq(cq_.get(), 1, &done) > 0;) {
    if (!sends_.contains(done.wr_id) && !receives_.contains(done.wr_id)) continue;
    const mad::Completion completion = Complete(done);
    if (const auto handler = on_completion_) (*handler)(completion);
  }
}

void VerbsQp::DeliverEvent(ibv_event_type event) {
  if (const auto handler = on_event_) (*handler)(event);
}

mad::Completion VerbsQp::Complete(const ibv_wc& done) {
  const bool is_receive = receives_.contains(done.wr_id);
  Posted posted = std::move((is_receive ? receives_ : sends_).extract(done.wr_id).mapped());
  mad::Completion completion{.id = posted.id, .status = done.status, .opcode = posted.opcode};
  if (done.status != IBV_WC_SUCCESS) return completion;

  posted.buffer.region.reset();
  std::vector<uint8_t>& bytes = posted.buffer.bytes;
  if (is_receive) bytes.resize(done.byte_len);
  if (is_receive && is_datagram()) {
    completion.from = DatagramSource(*qp_->context, port_, done, bytes.data());
    bytes.erase(bytes.begin(), bytes.begin() + sizeof(ibv_grh));
  }
  completion.length = static_cast<uint32_t>(bytes.size());
  if (is_receive || posted.opcode == IBV_WC_RDMA_READ) completion.payload = std::move(bytes);
  return completion;
}

}  // namespace weft::umad
