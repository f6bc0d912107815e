// Address handles and the attributes of QPs, between the kernel's structs and those of the frames.
#include "driver.h"

// ib_qp_attr, ib_uverbs_modify_qp and ib_uverbs_query_qp_resp have these names in common.
#define COPY_QP_ATTRIBUTES(from, to)                       \
  do {                                                     \
    (to)->qp_state = (from)->qp_state;                     \
    (to)->cur_qp_state = (from)->cur_qp_state;             \
    (to)->path_mtu = (from)->path_mtu;                     \
    (to)->path_mig_state = (from)->path_mig_state;         \
    (to)->qkey = (from)->qkey;                             \
    (to)->rq_psn = (from)->rq_psn;                         \
    (to)->sq_psn = (from)->sq_psn;                         \
    (to)->dest_qp_num = (from)->dest_qp_num;               \
    (to)->qp_access_flags = (from)->qp_access_flags;       \
    (to)->pkey_index = (from)->pkey_index;                 \
    (to)->alt_pkey_index = (from)->alt_pkey_index;         \
    (to)->max_rd_atomic = (from)->max_rd_atomic;           \
    (to)->max_dest_rd_atomic = (from)->max_dest_rd_atomic; \
    (to)->min_rnr_timer = (from)->min_rnr_timer;           \
    (to)->port_num = (from)->port_num;                     \
    (to)->timeout = (from)->timeout;                       \
    (to)->retry_cnt = (from)->retry_cnt;                   \
    (to)->rnr_retry = (from)->rnr_retry;                   \
    (to)->alt_port_num = (from)->alt_port_num;             \
    (to)->alt_timeout = (from)->alt_timeout;               \
  } while (0)

// `route` has the fields of a GRH, and `to` the others.
#define PACK_PATH(from, to, route)                                      \
  do {                                                                  \
    memcpy((route)->dgid, (from)->grh.dgid.raw, sizeof((route)->dgid)); \
    (route)->flow_label = (from)->grh.flow_label;                       \
    (route)->sgid_index = (from)->grh.sgid_index;                       \
    (route)->hop_limit = (from)->grh.hop_limit;                         \
    (route)->traffic_class = (from)->grh.traffic_class;                 \
    (to)->dlid = rdma_ah_get_dlid(from);                                \
    (to)->sl = rdma_ah_get_sl(from);                                    \
    (to)->src_path_bits = rdma_ah_get_path_bits(from);                  \
    (to)->static_rate = rdma_ah_get_static_rate(from);                  \
    (to)->is_global = (rdma_ah_get_ah_flags(from) & IB_AH_GRH) != 0;    \
    (to)->port_num = rdma_ah_get_port_num(from);                        \
  } while (0)

void weft_pack_change(const struct ib_qp_attr* from, int mask, struct ib_uverbs_modify_qp* to) {
  COPY_QP_ATTRIBUTES(from, to);
  // The kernel's users leave rubbish in what the mask does not name, and the host checks these.
  if (!(mask & IB_QP_STATE)) to->qp_state = 0;
  if (!(mask & IB_QP_CUR_STATE)) to->cur_qp_state = 0;
  if (!(mask & IB_QP_PATH_MTU)) to->path_mtu = 0;
  if (!(mask & IB_QP_PATH_MIG_STATE)) to->path_mig_state = 0;
  to->en_sqd_async_notify = from->en_sqd_async_notify;
  PACK_PATH(&from->ah_attr, &to->dest, &to->dest);
  PACK_PATH(&from->alt_ah_attr, &to->alt_dest, &to->alt_dest);
}

static void unpack_path(const struct ib_uverbs_qp_dest* from, struct rdma_ah_attr* to) {
  *to = (struct rdma_ah_attr){.type = RDMA_AH_ATTR_TYPE_IB};
  rdma_ah_set_dlid(to, from->dlid);
  rdma_ah_set_sl(to, from->sl);
  rdma_ah_set_path_bits(to, from->src_path_bits);
  rdma_ah_set_static_rate(to, from->static_rate);
  rdma_ah_set_port_num(to, from->port_num);
  if (!from->is_global) return;
  rdma_ah_set_grh(to, NULL, from->flow_label, from->sgid_index, from->hop_limit,
                  from->traffic_class);
  memcpy(to->grh.dgid.raw, from->dgid, sizeof(from->dgid));
}

void weft_unpack_attributes(const struct ib_uverbs_query_qp_resp* from, struct ib_qp_attr* to) {
  COPY_QP_ATTRIBUTES(from, to);
  to->sq_draining = from->sq_draining;
  unpack_path(&from->dest, &to->ah_attr);
  unpack_path(&from->alt_dest, &to->alt_ah_attr);
}

static int create_ah(struct ib_ah* base, struct rdma_ah_init_attr* wanted, struct ib_udata* user) {
  struct weft_ah* ah = container_of(base, struct weft_ah, base);

  ah->attributes = *wanted->ah_attr;
  ah->attributes.grh.sgid_attr = NULL;  // We hold no reference to it.
  PACK_PATH(wanted->ah_attr, &ah->address, &ah->address.grh);
  return 0;
}

// Without it, ib_core matches no response to a request that was routed by LID.
static int query_ah(struct ib_ah* base, struct rdma_ah_attr* attributes) {
  *attributes = container_of(base, struct weft_ah, base)->attributes;
  return 0;
}

static int destroy_ah(struct ib_ah* ah, u32 flags) { return 0; }

const struct ib_device_ops weft_address_ops = {
    .create_ah = create_ah,
    .create_user_ah = create_ah,
    .query_ah = query_ah,
    .destroy_ah = destroy_ah,
    INIT_RDMA_OBJ_SIZE(ib_ah, weft_ah, base),
};
