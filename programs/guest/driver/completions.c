// Completion queues. They are kept here, since polling and arming may not wait for the host.
#include <linux/slab.h>

#include "driver.h"

static struct weft_cq* cq_of(struct ib_cq* cq) { return container_of(cq, struct weft_cq, base); }

static struct ib_wc* entry_at(struct weft_cq* cq, u32 index) {
  return &cq->entries[(cq->oldest + index) % cq->base.cqe];
}

static struct ib_wc unpack_completion(struct ib_qp* qp, const struct ib_uverbs_wc* from) {
  return (struct ib_wc){
      .wr_id = from->wr_id,
      .status = from->status,
      // The model completes a fast registration as it does the binding of a window.
      .opcode = from->opcode == IB_WC_BIND_MW ? IB_WC_REG_MR : from->opcode,
      .byte_len = from->byte_len,
      .qp = qp,
      .ex.invalidate_rkey = from->ex.invalidate_rkey,
      .src_qp = from->src_qp,
      .slid = from->slid,
      .wc_flags = (from->wc_flags & WEFT_WITH_GRH ? IB_WC_GRH : 0) |
                  (from->wc_flags & WEFT_WITH_IMMEDIATE ? IB_WC_WITH_IMM : 0) |
                  (from->wc_flags & WEFT_WITH_INVALIDATE ? IB_WC_WITH_INVALIDATE : 0),
      .pkey_index = from->pkey_index,
      .sl = from->sl,
      .dlid_path_bits = from->dlid_path_bits,
      .port_num = qp->port,
  };
}

void weft_complete(struct weft_qp* qp, const struct weft_completion* completion) {
  struct weft_cq* cq = cq_of(completion->sends_retired ? qp->base.send_cq : qp->base.recv_cq);
  const bool is_urgent = completion->solicited || completion->entry.status != IB_WC_SUCCESS;
  bool overruns = false;
  bool notifies = false;
  unsigned long flags;

  spin_lock_irqsave(&cq->lock, flags);
  if (!cq->overrun && cq->count == cq->base.cqe) {
    cq->overrun = overruns = true;
  } else if (!cq->overrun) {
    *entry_at(cq, cq->count++) = unpack_completion(&qp->base, &completion->entry);
    notifies = (cq->armed & IB_CQ_NEXT_COMP) || (cq->armed && is_urgent);
    if (notifies) cq->armed = 0;
  }
  spin_unlock_irqrestore(&cq->lock, flags);

  if (notifies && cq->base.comp_handler) cq->base.comp_handler(&cq->base, cq->base.cq_context);
  if (overruns) {
    struct ib_event event = {
        .device = cq->base.device, .element.cq = &cq->base, .event = IB_EVENT_CQ_ERR};

    ibdev_warn(cq->base.device, "a completion queue of %d entries has overrun\n", cq->base.cqe);
    if (cq->base.event_handler) cq->base.event_handler(&event, cq->base.cq_context);
  }
}

static void forget_in(struct weft_cq* cq, const struct ib_qp* qp) {
  unsigned long flags;
  u32 kept = 0;
  u32 index;

  spin_lock_irqsave(&cq->lock, flags);
  for (index = 0; index < cq->count; ++index) {
    if (entry_at(cq, index)->qp != qp) *entry_at(cq, kept++) = *entry_at(cq, index);
  }
  cq->count = kept;
  spin_unlock_irqrestore(&cq->lock, flags);
}

void weft_forget_completions(struct ib_qp* qp) {
  forget_in(cq_of(qp->send_cq), qp);
  forget_in(cq_of(qp->recv_cq), qp);
}

static int create_cq(struct ib_cq* base, const struct ib_cq_init_attr* wanted,
                     struct ib_udata* user) {
  struct weft_cq* cq = cq_of(base);

  if (wanted->flags) return -EOPNOTSUPP;
  if (wanted->cqe < 1 || wanted->cqe > base->device->attrs.max_cqe) return -EINVAL;
  spin_lock_init(&cq->lock);
  base->cqe = wanted->cqe;
  cq->entries = kvmalloc_array(wanted->cqe, sizeof(*cq->entries), GFP_KERNEL);
  return cq->entries ? 0 : -ENOMEM;
}

static int destroy_cq(struct ib_cq* base, struct ib_udata* user) {
  kvfree(cq_of(base)->entries);
  return 0;
}

static int poll_cq(struct ib_cq* base, int most, struct ib_wc* entries) {
  struct weft_cq* cq = cq_of(base);
  unsigned long flags;
  int taken;

  spin_lock_irqsave(&cq->lock, flags);
  for (taken = 0; taken < most && cq->count > 0; ++taken, --cq->count) {
    entries[taken] = *entry_at(cq, 0);
    cq->oldest = (cq->oldest + 1) % base->cqe;
  }
  spin_unlock_irqrestore(&cq->lock, flags);
  return taken;
}

static int req_notify_cq(struct ib_cq* base, enum ib_cq_notify_flags wanted) {
  struct weft_cq* cq = cq_of(base);
  unsigned long flags;
  bool missed;

  spin_lock_irqsave(&cq->lock, flags);
  cq->armed |= wanted & IB_CQ_SOLICITED_MASK;
  missed = (wanted & IB_CQ_REPORT_MISSED_EVENTS) && cq->count > 0;
  spin_unlock_irqrestore(&cq->lock, flags);
  return missed;
}

const struct ib_device_ops weft_completion_ops = {
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .poll_cq = poll_cq,
    .req_notify_cq = req_notify_cq,
    INIT_RDMA_OBJ_SIZE(ib_cq, weft_cq, base),
};
