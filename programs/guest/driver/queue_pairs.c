// The life of a QP. Frames arrive in order, and none names a QP after the reply to its
// destruction, so one that is found by its handle cannot be freed meanwhile.
#include <linux/xarray.h>

#include "driver.h"

static DEFINE_XARRAY_ALLOC(queue_pairs);

static struct weft_qp* qp_of(struct ib_qp* qp) { return container_of(qp, struct weft_qp, base); }

// The model has no states for these two: they send and receive from the start.
static bool is_for_mads(const struct ib_qp* qp) {
  return qp->qp_type == IB_QPT_SMI || qp->qp_type == IB_QPT_GSI;
}

void weft_on_completion(const struct weft_completion* completion) {
  struct weft_qp* qp = xa_load(&queue_pairs, completion->handle);

  if (WARN_ON_ONCE(!qp)) return;
  if (completion->sends_retired) {
    atomic_sub(completion->sends_retired, &qp->sends);
  } else {
    atomic_dec(&qp->receives);
  }
  weft_complete(qp, completion);
}

void weft_on_qp_event(const struct weft_qp_event* event) {
  struct weft_qp* qp = xa_load(&queue_pairs, event->handle);
  struct ib_event raised = {.event = event->event};

  if (WARN_ON_ONCE(!qp) || !qp->base.event_handler) return;
  raised.device = qp->base.device;
  raised.element.qp = &qp->base;
  qp->base.event_handler(&raised, qp->base.qp_context);
}

static bool fits(const struct ib_qp_cap* wanted, const struct ib_device_attr* most) {
  return wanted->max_send_wr <= most->max_qp_wr && wanted->max_recv_wr <= most->max_qp_wr &&
         wanted->max_send_sge <= most->max_send_sge && wanted->max_recv_sge <= most->max_recv_sge;
}

static int create_qp(struct ib_qp* base, struct ib_qp_init_attr* wanted, struct ib_udata* user) {
  struct weft_qp* qp = qp_of(base);
  struct weft_new_qp call = {.type = wanted->qp_type, .port = wanted->port_num};
  s64 result;

  if (wanted->create_flags || wanted->qp_type > IB_QPT_UD) return -EOPNOTSUPP;
  if (!fits(&wanted->cap, &base->device->attrs) || !wanted->send_cq || !wanted->recv_cq) {
    return -EINVAL;
  }
  wanted->cap.max_inline_data = 0;
  qp->capacity = wanted->cap;
  qp->signalling = wanted->sq_sig_type;
  result = xa_alloc(&queue_pairs, &qp->handle, qp, xa_limit_32b, GFP_KERNEL);
  if (result < 0) return result;
  call.handle = qp->handle;
  call.domain = weft_domain(base->pd);
  call.signals_all = wanted->sq_sig_type == IB_SIGNAL_ALL_WR;
  result = weft_call(WEFT_CREATE_QP, &call, sizeof(call));
  if (result < 0) {
    xa_erase(&queue_pairs, qp->handle);
    return result;
  }
  base->qp_num = result;
  return 0;
}

static int modify_qp(struct ib_qp* base, struct ib_qp_attr* attributes, int mask,
                     struct ib_udata* user) {
  struct weft_qp* qp = qp_of(base);
  struct ib_uverbs_modify_qp call = {.qp_handle = qp->handle, .attr_mask = mask};

  if (mask & ~IB_QP_ATTR_STANDARD_BITS) return -EOPNOTSUPP;
  if (!is_for_mads(base)) {
    s64 result;

    weft_pack_change(attributes, mask, &call);
    result = weft_call(WEFT_MODIFY_QP, &call, sizeof(call));
    if (result < 0) return result;
  }
  if (!(mask & IB_QP_STATE)) return 0;
  WRITE_ONCE(qp->state, attributes->qp_state);
  if (attributes->qp_state == IB_QPS_RESET) {
    atomic_set(&qp->sends, 0);
    atomic_set(&qp->receives, 0);
    weft_forget_completions(base);
  }
  return 0;
}

static int query_qp(struct ib_qp* base, struct ib_qp_attr* attributes, int mask,
                    struct ib_qp_init_attr* created) {
  struct weft_qp* qp = qp_of(base);
  struct ib_uverbs_query_qp_resp answer = {.qp_state = qp->state, .port_num = base->port};

  if (!is_for_mads(base)) {
    u32* handle = weft_new_frame(WEFT_QUERY_QP, sizeof(*handle), GFP_KERNEL);
    s64 result;

    if (!handle) return -ENOMEM;
    *handle = qp->handle;
    result = weft_call_with(handle, &answer, sizeof(answer));
    if (result < 0) return result;
  }
  *attributes = (struct ib_qp_attr){.cap = qp->capacity};
  weft_unpack_attributes(&answer, attributes);
  *created = (struct ib_qp_init_attr){.send_cq = base->send_cq,
                                      .recv_cq = base->recv_cq,
                                      .cap = qp->capacity,
                                      .sq_sig_type = qp->signalling,
                                      .qp_type = base->qp_type};
  return 0;
}

static int destroy_qp(struct ib_qp* base, struct ib_udata* user) {
  struct weft_qp* qp = qp_of(base);

  WARN_ON(weft_call(WEFT_DESTROY_QP, &qp->handle, sizeof(qp->handle)) < 0);
  xa_erase(&queue_pairs, qp->handle);
  weft_forget_completions(base);
  return 0;
}

static int change_group(enum weft_kind kind, struct ib_qp* qp, const union ib_gid* mgid, u16 mlid) {
  struct weft_group call = {.handle = qp_of(qp)->handle, .mlid = mlid};

  memcpy(call.mgid, mgid->raw, sizeof(call.mgid));
  return weft_call(kind, &call, sizeof(call));
}

static int attach_mcast(struct ib_qp* qp, union ib_gid* mgid, u16 mlid) {
  return change_group(WEFT_ATTACH, qp, mgid, mlid);
}

static int detach_mcast(struct ib_qp* qp, union ib_gid* mgid, u16 mlid) {
  return change_group(WEFT_DETACH, qp, mgid, mlid);
}

const struct ib_device_ops weft_queue_pair_ops = {
    .create_qp = create_qp,
    .modify_qp = modify_qp,
    .query_qp = query_qp,
    .destroy_qp = destroy_qp,
    .attach_mcast = attach_mcast,
    .detach_mcast = detach_mcast,
    INIT_RDMA_OBJ_SIZE(ib_qp, weft_qp, base),
};
