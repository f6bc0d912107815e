// The adapter and its ports. Queries read a copy, which the host replaces at each change.
#include <linux/module.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>

#include "driver.h"

struct weft_adapter {
  struct ib_device base;
};

struct weft_context {
  struct ib_ucontext base;
};

static DECLARE_COMPLETION(described);
static struct weft_device device_copy;
static DEFINE_SPINLOCK(ports_lock);
static struct weft_port port_copies[WEFT_MOST_PORTS + 1];

static DEFINE_MUTEX(adapter_lock);
static struct ib_device* adapter;  // NULL unless it is registered.

void weft_on_device(const struct weft_device* device) {
  device_copy = *device;
  complete_all(&described);
}

void weft_on_port(const struct weft_port* port) {
  const unsigned long events = port->events;
  unsigned int event;

  if (port->number > WEFT_MOST_PORTS) return;
  spin_lock_irq(&ports_lock);
  port_copies[port->number] = *port;
  spin_unlock_irq(&ports_lock);

  mutex_lock(&adapter_lock);
  for_each_set_bit(event, &events, BITS_PER_TYPE(port->events)) {
    const struct ib_event raised = {
        .device = adapter, .element.port_num = port->number, .event = event};

    if (adapter) ib_dispatch_event(&raised);
  }
  mutex_unlock(&adapter_lock);
}

static struct weft_port copy_of_port(u32 number) {
  struct weft_port port;
  unsigned long flags;

  spin_lock_irqsave(&ports_lock, flags);
  port = port_copies[number];
  spin_unlock_irqrestore(&ports_lock, flags);
  return port;
}

static int query_device(struct ib_device* device, struct ib_device_attr* to,
                        struct ib_udata* user) {
  const struct ib_uverbs_query_device_resp* from = &device_copy.attributes;

  *to = (struct ib_device_attr){
      .fw_ver = from->fw_ver,
      .sys_image_guid = from->sys_image_guid,
      .max_mr_size = from->max_mr_size,
      .page_size_cap = WEFT_PAGE_SIZE,
      .vendor_id = from->vendor_id,
      .vendor_part_id = from->vendor_part_id,
      .max_qp = from->max_qp,
      .max_qp_wr = from->max_qp_wr,
      .device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_SYS_IMAGE_GUID |
                          IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_RC_RNR_NAK_GEN |
                          IB_DEVICE_AUTO_PATH_MIG,
      .max_send_sge = from->max_sge,
      .max_recv_sge = from->max_sge,
      .max_sge_rd = from->max_sge_rd,
      .max_cq = from->max_cq,
      .max_cqe = from->max_cqe,
      .max_mr = from->max_mr,
      .max_pd = from->max_pd,
      .max_qp_rd_atom = from->max_qp_rd_atom,
      .max_res_rd_atom = from->max_res_rd_atom,
      .max_qp_init_rd_atom = from->max_qp_init_rd_atom,
      .atomic_cap = from->atomic_cap,
      .max_mcast_grp = from->max_mcast_grp,
      .max_mcast_qp_attach = from->max_mcast_qp_attach,
      .max_total_mcast_qp_attach = from->max_total_mcast_qp_attach,
      .max_ah = from->max_ah,
      .max_fast_reg_page_list_len = WEFT_MOST_FAST_PAGES,
      .max_pkeys = from->max_pkeys,
      .local_ca_ack_delay = from->local_ca_ack_delay,
  };
  return 0;
}

static int query_port(struct ib_device* device, u32 number, struct ib_port_attr* to) {
  const struct weft_port port = copy_of_port(number);
  const struct ib_uverbs_query_port_resp* from = &port.attributes;
  union ib_gid gid;

  memcpy(gid.raw, port.gids[0], sizeof(gid.raw));
  *to = (struct ib_port_attr){
      .subnet_prefix = be64_to_cpu(gid.global.subnet_prefix),
      .state = from->state,
      .max_mtu = from->max_mtu,
      .active_mtu = from->active_mtu,
      .gid_tbl_len = WEFT_GIDS,
      .port_cap_flags = from->port_cap_flags,
      .max_msg_sz = from->max_msg_sz,
      .pkey_tbl_len = WEFT_P_KEYS,
      .sm_lid = from->sm_lid,
      .lid = from->lid,
      .lmc = from->lmc,
      .max_vl_num = from->max_vl_num,
      .sm_sl = from->sm_sl,
      .subnet_timeout = from->subnet_timeout,
      .active_width = from->active_width,
      .active_speed = from->active_speed,
      .phys_state = from->phys_state,
  };
  return 0;
}

static int query_gid(struct ib_device* device, u32 number, int index, union ib_gid* gid) {
  const struct weft_port port = copy_of_port(number);

  if (index < 0 || index >= WEFT_GIDS) return -EINVAL;
  memcpy(gid->raw, port.gids[index], sizeof(gid->raw));
  return 0;
}

static int query_pkey(struct ib_device* device, u32 number, u16 index, u16* p_key) {
  const struct weft_port port = copy_of_port(number);

  if (index >= WEFT_P_KEYS) return -EINVAL;
  *p_key = port.p_keys[index];
  return 0;
}

static int get_port_immutable(struct ib_device* device, u32 number, struct ib_port_immutable* to) {
  *to = (struct ib_port_immutable){.pkey_tbl_len = WEFT_P_KEYS,
                                   .gid_tbl_len = WEFT_GIDS,
                                   .core_cap_flags = RDMA_CORE_PORT_IBA_IB,
                                   .max_mad_size = IB_MGMT_MAD_SIZE};
  return 0;
}

// Of the capability mask, the model lets software change only IsSM.
static int modify_port(struct ib_device* device, u32 number, int mask,
                       struct ib_port_modify* change) {
  const struct weft_is_sm call = {number, !(change->clr_port_cap_mask & IB_PORT_SM)};

  if (mask != 0) return -EOPNOTSUPP;
  if (!((change->set_port_cap_mask | change->clr_port_cap_mask) & IB_PORT_SM)) return 0;
  return weft_call(WEFT_SET_IS_SM, &call, sizeof(call));
}

// Sends a directed SMP with no hops through the model, and waits for the response that arrives.
static bool loop_through_model(u32 number, const struct ib_mad* smp, struct ib_mad* response) {
  struct weft_smp* call = weft_new_frame(WEFT_LOCAL_SMP, sizeof(*call), GFP_KERNEL);

  if (!call) return false;
  call->port = number;
  memcpy(call->bytes, smp, sizeof(call->bytes));
  return weft_call_with(call, response, sizeof(*response)) >= 0;
}

// ib_core calls it with a GRH for what has arrived, which the model's SMA has already passed over,
// and without one for a directed SMP to this very port. With no completion, it is for sysfs.
static int process_mad(struct ib_device* device, int flags, u32 number, const struct ib_wc* wc,
                       const struct ib_grh* grh, const struct ib_mad* mad, struct ib_mad* response,
                       size_t* response_size, u16* p_key_index) {
  const struct ib_mad_hdr* header = &mad->mad_hdr;
  const bool is_sm_info = header->attr_id == IB_SMP_ATTR_SM_INFO;

  if (!wc) return IB_MAD_RESULT_FAILURE;
  if (grh) return IB_MAD_RESULT_SUCCESS;
  // `expect sm` asks from the port itself, with TID 0, and must see the answer.
  if (is_sm_info && header->method == IB_MGMT_METHOD_GET_RESP && header->tid == 0) {
    loop_through_model(number, mad, NULL);
    return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
  }
  if (is_sm_info ||
      (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET)) {
    return IB_MAD_RESULT_SUCCESS;
  }
  if (!loop_through_model(number, mad, response)) return IB_MAD_RESULT_FAILURE;
  return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static void get_dev_fw_str(struct ib_device* device, char* text) {
  const u64 version = device_copy.attributes.fw_ver;

  scnprintf(text, IB_FW_VERSION_NAME_MAX, "%u.%u.%u", (u16)(version >> 32), (u16)(version >> 16),
            (u16)version);
}

static int alloc_ucontext(struct ib_ucontext* context, struct ib_udata* user) { return 0; }
static void release_ucontext(struct ib_ucontext* context) {}

// With qib's ID and ABI 1, rdma-core's ipathverbs provider passes every verb to the kernel.
static const struct ib_device_ops device_ops = {
    .owner = THIS_MODULE,
    .driver_id = RDMA_DRIVER_QIB,
    .uverbs_abi_ver = 1,
    .query_device = query_device,
    .get_dev_fw_str = get_dev_fw_str,
    .query_port = query_port,
    .query_gid = query_gid,
    .query_pkey = query_pkey,
    .get_port_immutable = get_port_immutable,
    .modify_port = modify_port,
    .process_mad = process_mad,
    .alloc_ucontext = alloc_ucontext,
    .dealloc_ucontext = release_ucontext,
    .disassociate_ucontext = release_ucontext,
    INIT_RDMA_OBJ_SIZE(ib_ucontext, weft_context, base),
};

static void set_adapter(struct ib_device* device) {
  mutex_lock(&adapter_lock);
  adapter = device;
  mutex_unlock(&adapter_lock);
}

// The ports may have changed since ib_core read them, while no event could be raised.
static void refresh_caches(struct ib_device* device) {
  u32 number;

  rdma_for_each_port(device, number) {
    struct ib_event event = {.device = device, .element.port_num = number};

    event.event = IB_EVENT_GID_CHANGE;
    ib_dispatch_event(&event);
    event.event = IB_EVENT_PKEY_CHANGE;
    ib_dispatch_event(&event);
  }
}

static int plug_in(void) {
  struct weft_adapter* made;
  struct ib_device* device;
  int error = wait_for_completion_interruptible(&described);

  if (error) return error;
  made = ib_alloc_device(weft_adapter, base);
  if (!made) return -ENOMEM;
  device = &made->base;
  device->node_type = RDMA_NODE_IB_CA;
  device->node_guid = device_copy.attributes.node_guid;
  device->phys_port_cnt = device_copy.attributes.phys_port_cnt;
  device->num_comp_vectors = 1;
  memcpy(device->node_desc, device_copy.description, sizeof(device->node_desc));
  device->uverbs_cmd_mask |=
      BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) | BIT_ULL(IB_USER_VERBS_CMD_POST_RECV) |
      BIT_ULL(IB_USER_VERBS_CMD_POLL_CQ) | BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
  ib_set_device_ops(device, &device_ops);
  ib_set_device_ops(device, &weft_address_ops);
  ib_set_device_ops(device, &weft_completion_ops);
  ib_set_device_ops(device, &weft_memory_ops);
  ib_set_device_ops(device, &weft_queue_pair_ops);
  ib_set_device_ops(device, &weft_work_request_ops);

  // With no device for DMA, the addresses in work requests are the kernel's own pointers.
  error = ib_register_device(device, "weft%d", NULL);
  if (error) {
    ib_dealloc_device(device);
    return error;
  }
  set_adapter(device);
  refresh_caches(device);
  return 0;
}

static void unplug(void) {
  struct ib_device* device = adapter;
  struct weft_is_sm call = {.is_sm = false};

  set_adapter(NULL);
  ib_unregister_device(device);
  // ib_umad leaves IsSM to the reset of an adapter that is removed.
  for (call.port = 1; call.port <= device->phys_port_cnt; ++call.port) {
    weft_call(WEFT_SET_IS_SM, &call, sizeof(call));
  }
  ib_dealloc_device(device);
}

// The kernel holds the module's lock on parameters around both.
static int set_present(const char* text, const struct kernel_param* parameter) {
  bool present;
  const int error = kstrtobool(text, &present);

  if (error) return error;
  if (present && !adapter) return plug_in();
  if (!present && adapter) unplug();
  return 0;
}

static int get_present(char* text, const struct kernel_param* parameter) {
  return scnprintf(text, PAGE_SIZE, "%d\n", adapter != NULL);
}

static const struct kernel_param_ops present_ops = {.set = set_present, .get = get_present};
module_param_cb(present, &present_ops, NULL, 0644);
MODULE_PARM_DESC(present, "Write 1 to plug the adapter in, and 0 to remove it");
