// Posting, which may happen in any context and so never waits for the host.
#include "driver.h"

static_assert(sizeof(struct ib_sge) == sizeof(struct ib_uverbs_sge));
static_assert((int)IB_WR_REG_MR == WEFT_FAST_REGISTER);

// Takes a place in a queue, and returns a frame for it with `tail` after `size` bytes, or NULL.
static void* new_request(enum weft_kind kind, atomic_t* used, u32 places, size_t size,
                         const void* tail, size_t tail_size) {
  u8* body;

  if (!atomic_add_unless(used, 1, places)) return NULL;
  body = weft_new_frame(kind, size + tail_size, GFP_ATOMIC);
  if (!body) {
    atomic_dec(used);
    return NULL;
  }
  if (tail_size) memcpy(body + size, tail, tail_size);
  return body;
}

static bool is_datagram(const struct ib_qp* qp) {
  return qp->qp_type != IB_QPT_RC && qp->qp_type != IB_QPT_UC;
}

static bool is_offered(const struct ib_qp* qp, enum ib_wr_opcode opcode) {
  if (is_datagram(qp)) return opcode == IB_WR_SEND || opcode == IB_WR_SEND_WITH_IMM;
  return opcode == IB_WR_REG_MR || (opcode <= IB_WR_SEND_WITH_INV && opcode != IB_WR_BIND_MW);
}

// Which larger struct the request is part of depends on the QP's type and on the opcode.
static void pack_operands(const struct ib_qp* qp, const struct ib_send_wr* request,
                          struct weft_send* to) {
  const enum ib_wr_opcode opcode = request->opcode;

  to->immediate = opcode == IB_WR_SEND_WITH_IMM || opcode == IB_WR_RDMA_WRITE_WITH_IMM
                      ? be32_to_cpu(request->ex.imm_data)
                      : request->ex.invalidate_rkey;
  if (is_datagram(qp)) {
    to->to = container_of(ud_wr(request)->ah, struct weft_ah, base)->address;
    to->remote_qpn = ud_wr(request)->remote_qpn;
    to->q_key = ud_wr(request)->remote_qkey;
    to->p_key_index = ud_wr(request)->pkey_index;
  } else if (opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_WRITE_WITH_IMM ||
             opcode == IB_WR_RDMA_READ) {
    to->remote_address = rdma_wr(request)->remote_addr;
    to->key = rdma_wr(request)->rkey;
  } else if (opcode == IB_WR_ATOMIC_CMP_AND_SWP || opcode == IB_WR_ATOMIC_FETCH_AND_ADD) {
    to->remote_address = atomic_wr(request)->remote_addr;
    to->key = atomic_wr(request)->rkey;
    to->compare_add = atomic_wr(request)->compare_add;
    to->swap = atomic_wr(request)->swap;
  } else if (opcode == IB_WR_REG_MR) {
    const struct ib_mr* mr = reg_wr(request)->mr;

    to->key = reg_wr(request)->key;
    to->region = (struct weft_region){mr->iova, mr->length, mr->iova % WEFT_PAGE_SIZE,
                                      reg_wr(request)->access};
  }
}

static int post_one_send(struct weft_qp* qp, const struct ib_send_wr* request) {
  const void* tail = NULL;
  size_t tail_size = 0;
  struct weft_send* send;

  if (READ_ONCE(qp->state) < IB_QPS_RTS || !is_offered(&qp->base, request->opcode)) return -EINVAL;
  if (request->opcode == IB_WR_REG_MR) {
    const struct weft_mr* mr = container_of(reg_wr(request)->mr, struct weft_mr, base);

    tail = mr->pages;
    tail_size = mr->page_count * sizeof(*mr->pages);
  } else if (request->opcode != IB_WR_LOCAL_INV) {
    if ((u32)request->num_sge > qp->capacity.max_send_sge) return -EINVAL;
    if ((request->send_flags & IB_SEND_INLINE) && request->num_sge > 0) return -EINVAL;
    tail = request->sg_list;
    tail_size = request->num_sge * sizeof(*request->sg_list);
  }
  send =
      new_request(WEFT_SEND, &qp->sends, qp->capacity.max_send_wr, sizeof(*send), tail, tail_size);
  if (!send) return -ENOMEM;
  send->id = request->wr_id;
  send->handle = qp->handle;
  send->opcode = request->opcode;
  send->flags = request->send_flags;
  pack_operands(&qp->base, request, send);
  weft_post(send);
  return 0;
}

static int post_one_receive(struct weft_qp* qp, const struct ib_recv_wr* request) {
  struct weft_receive* receive;

  if (READ_ONCE(qp->state) == IB_QPS_RESET || (u32)request->num_sge > qp->capacity.max_recv_sge) {
    return -EINVAL;
  }
  receive = new_request(WEFT_RECEIVE, &qp->receives, qp->capacity.max_recv_wr, sizeof(*receive),
                        request->sg_list, request->num_sge * sizeof(*request->sg_list));
  if (!receive) return -ENOMEM;
  receive->id = request->wr_id;
  receive->handle = qp->handle;
  weft_post(receive);
  return 0;
}

static int post_send(struct ib_qp* qp, const struct ib_send_wr* request,
                     const struct ib_send_wr** refused) {
  for (; request; request = request->next) {
    const int error = post_one_send(container_of(qp, struct weft_qp, base), request);

    if (!error) continue;
    *refused = request;
    return error;
  }
  return 0;
}

static int post_recv(struct ib_qp* qp, const struct ib_recv_wr* request,
                     const struct ib_recv_wr** refused) {
  for (; request; request = request->next) {
    const int error = post_one_receive(container_of(qp, struct weft_qp, base), request);

    if (!error) continue;
    *refused = request;
    return error;
  }
  return 0;
}

const struct ib_device_ops weft_work_request_ops = {.post_send = post_send, .post_recv = post_recv};
