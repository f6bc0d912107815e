#include "programs/kernel/uverbs/attributes.h"

#include <endian.h>

#include <algorithm>

#include "hca_model/qp/adapter.h"
#include "programs/kernel/devices.h"

namespace weft::programs {
namespace {

// The kernel has three structs for a path, and three for a QP, with the same names in each.

template <typename From, typename To>
void CopyLocalRoute(const From& from, To& to) {
  to.dlid = from.dlid;
  to.sl = from.sl;
  to.src_path_bits = from.src_path_bits;
  to.static_rate = from.static_rate;
  to.is_global = from.is_global;
  to.port_num = from.port_num;
}

template <typename From, typename To>
void CopyGlobalRoute(const From& from, To& to) {
  to.flow_label = from.flow_label;
  to.sgid_index = from.sgid_index;
  to.hop_limit = from.hop_limit;
  to.traffic_class = from.traffic_class;
}

template <typename From, typename To>
void CopyQpValues(const From& from, To& to) {
  to.qp_state = static_cast<decltype(to.qp_state)>(from.qp_state);
  to.cur_qp_state = static_cast<decltype(to.cur_qp_state)>(from.cur_qp_state);
  to.path_mtu = static_cast<decltype(to.path_mtu)>(from.path_mtu);
  to.path_mig_state = static_cast<decltype(to.path_mig_state)>(from.path_mig_state);
  to.qkey = from.qkey;
  to.rq_psn = from.rq_psn;
  to.sq_psn = from.sq_psn;
  to.dest_qp_num = from.dest_qp_num;
  to.qp_access_flags = from.qp_access_flags;
  to.pkey_index = from.pkey_index;
  to.alt_pkey_index = from.alt_pkey_index;
  to.max_rd_atomic = from.max_rd_atomic;
  to.max_dest_rd_atomic = from.max_dest_rd_atomic;
  to.min_rnr_timer = from.min_rnr_timer;
  to.port_num = from.port_num;
  to.timeout = from.timeout;
  to.retry_cnt = from.retry_cnt;
  to.rnr_retry = from.rnr_retry;
  to.alt_port_num = from.alt_port_num;
  to.alt_timeout = from.alt_timeout;
}

void CopyPath(const ib_uverbs_qp_dest& from, ibv_ah_attr& to) {
  CopyLocalRoute(from, to);
  CopyGlobalRoute(from, to.grh);
  std::ranges::copy(from.dgid, to.grh.dgid.raw);
}

void CopyPath(const ibv_ah_attr& from, ib_uverbs_qp_dest& to) {
  CopyLocalRoute(from, to);
  CopyGlobalRoute(from.grh, to);
  std::ranges::copy(from.grh.dgid.raw, to.dgid);
}

void CopyPath(const ibv_ah_attr& from, ib_uverbs_ah_attr& to) {
  CopyLocalRoute(from, to);
  CopyGlobalRoute(from.grh, to.grh);
  std::ranges::copy(from.grh.dgid.raw, to.grh.dgid);
}

}  // namespace

ib_uverbs_query_device_resp DeviceAttributes(const fabric::NodeSpec& spec) {
  constexpr mad::AdapterLimits kLimits = hca_model::Adapter::kLimits;
  // Programs choose their code paths by vendor, so this is OpenIB's number whatever the node's is.
  constexpr uint32_t kNeutralVendor = 0x001405;
  return {
      .fw_ver = uint64_t{WEFT_VERSION_MAJOR} << 32 | WEFT_VERSION_MINOR << 16 | WEFT_VERSION_PATCH,
      .node_guid = htobe64(spec.guid.value()),
      .sys_image_guid = htobe64(spec.system_image_guid.value()),
      .max_mr_size = UINT64_MAX,
      .page_size_cap = ~uint64_t{0xfff},
      .vendor_id = kNeutralVendor,
      .max_qp = kMostQueues,
      .max_qp_wr = kMostWorkRequests,
      .device_cap_flags =
          IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR | IBV_DEVICE_AUTO_PATH_MIG |
          IBV_DEVICE_CHANGE_PHY_PORT | IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
          IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SRQ_RESIZE |
          IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
      .max_sge = kMostScatterEntries,
      .max_sge_rd = kMostScatterEntries,
      .max_cq = kMostQueues,
      .max_cqe = kMostCompletions,
      .max_mr = kMostObjects,
      .max_pd = kMostObjects,
      .max_qp_rd_atom = kLimits.max_responder_resources,
      .max_res_rd_atom = kLimits.max_responder_resources * kMostQueues,
      .max_qp_init_rd_atom = kLimits.max_initiator_depth,
      .atomic_cap = IBV_ATOMIC_HCA,
      .max_mw = kMostObjects,
      .max_mcast_grp = kMostGroupsPerQp,
      .max_mcast_qp_attach = kMostQueues,
      .max_total_mcast_qp_attach = kMostGroupsPerQp * kMostQueues,
      .max_ah = kMostObjects,
      .max_srq = kMostQueues,
      .max_srq_wr = kMostWorkRequests,
      .max_srq_sge = kMostScatterEntries,
      .max_pkeys = fabric::kPKeysPerPort,
      .local_ca_ack_delay = kLimits.ack_delay,
      .phys_port_cnt = spec.port_count()};
}

ib_uverbs_query_port_resp PortAttributes(const fabric::Port& port) {
  using mad::kPortInfo;
  const mad::PortInfo& info = port.info;
  // There is a bit for each speed, and the byte has none left for those past NDR.
  const mad::LinkSpeed speed = std::min(RateOf(port).speed, mad::LinkSpeed::kNdr);
  return {.port_cap_flags = info.Get(kPortInfo.capability_mask),
          .max_msg_sz = kMostMessageBytes,
          .bad_pkey_cntr = info.Get(kPortInfo.p_key_violations),
          .qkey_viol_cntr = info.Get(kPortInfo.q_key_violations),
          .gid_tbl_len = fabric::kGuidsPerPort,
          .pkey_tbl_len = fabric::kPKeysPerPort,
          .lid = port.lid().value(),
          .sm_lid = port.sm_lid().value(),
          .state = static_cast<uint8_t>(port.state()),
          .max_mtu = info.Get(kPortInfo.mtu_cap),
          .active_mtu = info.Get(kPortInfo.neighbor_mtu),
          .lmc = port.lmc(),
          .max_vl_num = info.Get(kPortInfo.vl_cap),
          .sm_sl = info.Get(kPortInfo.master_sm_sl),
          .subnet_timeout = info.Get(kPortInfo.subnet_timeout),
          .init_type_reply = info.Get(kPortInfo.init_type_reply),
          .active_width = info.Get(kPortInfo.link_width_active),
          .active_speed = static_cast<uint8_t>(1 << static_cast<int>(speed)),
          .phys_state = static_cast<uint8_t>(info.Get(kPortInfo.port_physical_state)),
          .link_layer = IBV_LINK_LAYER_INFINIBAND};
}

std::optional<mad::QpChange> QpChangeOf(const ib_uverbs_modify_qp& command) {
  constexpr uint32_t kPsnMask = 0xff'ffff;
  // libibverbs sends zero for what the mask does not name.
  if (command.qp_state > IBV_QPS_ERR || command.cur_qp_state > IBV_QPS_ERR ||
      command.path_mtu > IBV_MTU_4096 || command.path_mig_state > IBV_MIG_ARMED) {
    return std::nullopt;
  }
  mad::QpChange change{.mask = static_cast<int>(command.attr_mask)};
  CopyQpValues(command, change.attributes);
  CopyPath(command.dest, change.attributes.ah_attr);
  CopyPath(command.alt_dest, change.attributes.alt_ah_attr);
  change.attributes.en_sqd_async_notify = command.en_sqd_async_notify;
  change.attributes.rq_psn &= kPsnMask;
  change.attributes.sq_psn &= kPsnMask;
  return change;
}

ib_uverbs_query_qp_resp QueryResponseOf(const ibv_qp_attr& attributes) {
  ib_uverbs_query_qp_resp response{};
  CopyQpValues(attributes, response);
  CopyPath(attributes.ah_attr, response.dest);
  CopyPath(attributes.alt_ah_attr, response.alt_dest);
  response.cur_qp_state = response.qp_state;
  return response;
}

ib_uverbs_qp_attr KernelFormOf(const mad::QpChange& change) {
  ib_uverbs_qp_attr response{.qp_attr_mask = static_cast<uint32_t>(change.mask)};
  CopyQpValues(change.attributes, response);
  CopyPath(change.attributes.ah_attr, response.ah_attr);
  CopyPath(change.attributes.alt_ah_attr, response.alt_ah_attr);
  return response;
}

mad::Address AddressOf(const ib_uverbs_ah_attr& attributes) {
  mad::Address address{.lid = Lid(attributes.dlid),
                       .sl = static_cast<uint8_t>(attributes.sl & 0xf),
                       .path_bits = attributes.src_path_bits};
  if (attributes.is_global != 0) {
    const ib_uverbs_global_route& grh = attributes.grh;
    address.grh = {mad::ReadGid(grh.dgid), grh.sgid_index, grh.hop_limit, grh.traffic_class,
                   grh.flow_label};
  }
  return address;
}

}  // namespace weft::programs
