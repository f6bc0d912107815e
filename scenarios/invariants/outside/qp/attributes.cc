#include "scenarios/invariants/outside/qp/attributes.h"

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "mad/wire/field.h"

namespace weft::scenarios {

std::string FirstDifference(const ibv_qp_attr& actual, const ibv_qp_attr& wanted) {
  std::string difference;
  const char* prefix = "";
  const auto compare = [&](const char* name, uint64_t is, uint64_t should_be) {
    if (is == should_be || !difference.empty()) return;
    difference = absl::StrCat(prefix, name, " ", is, ", not ", should_be);
  };
  const auto compare_paths = [&](const ibv_ah_attr& is, const ibv_ah_attr& should_be) {
    compare("dlid", is.dlid, should_be.dlid);
    compare("sl", is.sl, should_be.sl);
    compare("src_path_bits", is.src_path_bits, should_be.src_path_bits);
    compare("static_rate", is.static_rate, should_be.static_rate);
    compare("port_num", is.port_num, should_be.port_num);
    compare("is_global", is.is_global, should_be.is_global);
    const Gid gid = mad::ReadGid(is.grh.dgid.raw);
    const Gid right_gid = mad::ReadGid(should_be.grh.dgid.raw);
    compare("grh.dgid.subnet_prefix", gid.prefix, right_gid.prefix);
    compare("grh.dgid.interface_id", gid.guid.value(), right_gid.guid.value());
    compare("grh.flow_label", is.grh.flow_label, should_be.grh.flow_label);
    compare("grh.sgid_index", is.grh.sgid_index, should_be.grh.sgid_index);
    compare("grh.hop_limit", is.grh.hop_limit, should_be.grh.hop_limit);
    compare("grh.traffic_class", is.grh.traffic_class, should_be.grh.traffic_class);
  };
  constexpr uint32_t kPsnBits = 0xff'ffff;
  compare("qp_state", actual.qp_state, wanted.qp_state);
  compare("port_num", actual.port_num, wanted.port_num);
  compare("pkey_index", actual.pkey_index, wanted.pkey_index);
  compare("qkey", actual.qkey, wanted.qkey);
  compare("qp_access_flags", actual.qp_access_flags, wanted.qp_access_flags);
  compare("path_mtu", actual.path_mtu, wanted.path_mtu);
  compare("dest_qp_num", actual.dest_qp_num, wanted.dest_qp_num);
  compare("rq_psn", actual.rq_psn & kPsnBits, wanted.rq_psn & kPsnBits);
  compare("sq_psn", actual.sq_psn & kPsnBits, wanted.sq_psn & kPsnBits);
  compare("max_rd_atomic", actual.max_rd_atomic, wanted.max_rd_atomic);
  compare("max_dest_rd_atomic", actual.max_dest_rd_atomic, wanted.max_dest_rd_atomic);
  compare("min_rnr_timer", actual.min_rnr_timer, wanted.min_rnr_timer);
  compare("timeout", actual.timeout, wanted.timeout);
  compare("retry_cnt", actual.retry_cnt, wanted.retry_cnt);
  compare("rnr_retry", actual.rnr_retry, wanted.rnr_retry);
  compare("path_mig_state", actual.path_mig_state, wanted.path_mig_state);
  compare("alt_port_num", actual.alt_port_num, wanted.alt_port_num);
  compare("alt_pkey_index", actual.alt_pkey_index, wanted.alt_pkey_index);
  compare("alt_timeout", actual.alt_timeout, wanted.alt_timeout);
  prefix = "ah_attr.";
  compare_paths(actual.ah_attr, wanted.ah_attr);
  prefix = "alt_ah_attr.";
  compare_paths(actual.alt_ah_attr, wanted.alt_ah_attr);
  return difference;
}

}  // namespace weft::scenarios
