#include "scenarios/invariants/outside/cm/terms.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "mad/wire/cm_messages.h"

namespace weft::scenarios {
namespace {

// Calls `visit` with each field of that place, and the member of `path` that belongs to it.
template <typename Path, typename Visit>
void VisitPathFields(PathTerms::Place place, Path& path, const Visit& visit) {
  const auto visit_alternate = [&](const auto& fields) {
    visit(fields.alternate_local_port_lid, path.local_lid);
    visit(fields.alternate_remote_port_lid, path.remote_lid);
    visit(fields.alternate_local_port_gid, path.local_gid);
    visit(fields.alternate_remote_port_gid, path.remote_gid);
    visit(fields.alternate_flow_label, path.flow_label);
    visit(fields.alternate_packet_rate, path.rate);
    visit(fields.alternate_traffic_class, path.traffic_class);
    visit(fields.alternate_hop_limit, path.hop_limit);
    visit(fields.alternate_sl, path.sl);
    visit(fields.alternate_subnet_local, path.subnet_local);
    visit(fields.alternate_local_ack_timeout, path.ack_timeout);
  };
  if (place == PathTerms::Place::kLap) return visit_alternate(mad::kLap);
  if (place == PathTerms::Place::kAlternate) return visit_alternate(mad::kReq);
  visit(mad::kReq.primary_local_port_lid, path.local_lid);
  visit(mad::kReq.primary_remote_port_lid, path.remote_lid);
  visit(mad::kReq.primary_local_port_gid, path.local_gid);
  visit(mad::kReq.primary_remote_port_gid, path.remote_gid);
  visit(mad::kReq.primary_flow_label, path.flow_label);
  visit(mad::kReq.primary_packet_rate, path.rate);
  visit(mad::kReq.primary_traffic_class, path.traffic_class);
  visit(mad::kReq.primary_hop_limit, path.hop_limit);
  visit(mad::kReq.primary_sl, path.sl);
  visit(mad::kReq.primary_subnet_local, path.subnet_local);
  visit(mad::kReq.primary_local_ack_timeout, path.ack_timeout);
}

ibv_ah_attr AddressVectorOf(const Way& way) {
  const mad::Grh grh = way.to.grh.value_or(mad::Grh());
  ibv_ah_attr vector{.grh = {.flow_label = grh.flow_label,
                             .sgid_index = grh.gid_index,
                             .hop_limit = grh.hop_limit,
                             .traffic_class = grh.traffic_class},
                     .dlid = way.to.lid.value(),
                     .sl = way.to.sl,
                     .src_path_bits = way.to.path_bits,
                     .static_rate = way.rate,
                     .is_global = static_cast<uint8_t>(way.to.grh.has_value()),
                     .port_num = way.port};
  mad::WriteGid(vector.grh.dgid.raw, grh.gid);
  return vector;
}

}  // namespace

uint8_t AckExponent(int packet_lifetime, int ack_delay) {
  const int margin = std::abs(packet_lifetime + 1 - ack_delay) <= 1 ? 1 : 0;
  return static_cast<uint8_t>(std::min(std::max(packet_lifetime + 1, ack_delay) + margin, 31));
}

PathTerms PathTerms::Of(const mad::PathRecord& record) {
  using mad::kPathRecord;
  return {.local_lid = record.Get(kPathRecord.slid),
          .remote_lid = record.Get(kPathRecord.dlid),
          .local_gid = record.Get(kPathRecord.sgid),
          .remote_gid = record.Get(kPathRecord.dgid),
          .flow_label = record.Get(kPathRecord.flow_label),
          .rate = record.Get(kPathRecord.rate),
          .traffic_class = record.Get(kPathRecord.tclass),
          .hop_limit = record.Get(kPathRecord.hop_limit),
          .sl = record.Get(kPathRecord.sl),
          .subnet_local = record.Get(kPathRecord.hop_limit) <= 1,
          .ack_timeout = AckExponent(record.Get(kPathRecord.packet_life_time), kAdapterAckDelay)};
}

PathTerms PathTerms::Read(const mad::Mad& message, Place place, const mad::Address& from) {
  PathTerms path;
  VisitPathFields(place, path, [&](const auto& field, auto& value) { value = message.Get(field); });
  std::swap(path.local_lid, path.remote_lid);
  std::swap(path.local_gid, path.remote_gid);
  path.ack_timeout = std::max<uint8_t>(path.ack_timeout, 1);  // 0 would mean for ever.
  if (path.remote_lid == kPermissiveLid) {
    // It has come through a router, which is also the way back.
    path.remote_lid = from.lid;
    path.local_lid = Lid(from.path_bits);
    path.sl = from.sl;
  }
  return path;
}

void PathTerms::Write(mad::Mad& message, Place place) const {
  PathTerms shown = *this;
  if (!subnet_local) shown.local_lid = shown.remote_lid = kPermissiveLid;
  VisitPathFields(place, shown, [&](const auto& field, auto value) { message.Set(field, value); });
}

std::optional<uint16_t> PKeyIndexAt(const fabric::Port& port, PKey p_key) {
  if (PartitionOf(p_key) == 0) return std::nullopt;
  const absl::Span<const PKey> keys = port.p_keys();
  for (const PKey wanted : {AsFullMember(p_key), PKey(PartitionOf(p_key))}) {
    const auto* found = std::find(keys.begin(), keys.end(), wanted);
    if (found != keys.end()) return found - keys.begin();
  }
  return std::nullopt;
}

std::optional<Way> FindWay(const fabric::Fabric& fabric, NodeId node, const PathTerms& path,
                           PKey p_key) {
  if (path.local_gid == Gid()) return std::nullopt;
  for (int number = 1; number <= fabric.topology().node(node).port_count(); ++number) {
    const fabric::Port& port = fabric.port({node, static_cast<PortNumber>(number)});
    for (size_t index = 0; index < fabric::kGuidsPerPort; ++index) {
      if (port.gid(index) != path.local_gid) continue;
      const std::optional<uint16_t> p_key_index = PKeyIndexAt(port, p_key);
      if (!p_key_index) return std::nullopt;
      Way way{.port = static_cast<PortNumber>(number),
              .to = {.lid = path.remote_lid,
                     .sl = path.sl,
                     .p_key_index = *p_key_index,
                     .path_bits = port.PathBitsOf(path.local_lid)},
              .rate = path.rate,
              .ack_timeout = path.ack_timeout};
      if (path.hop_limit != 0 || port.capabilities.requires_grh) {
        way.to.grh = {path.remote_gid, static_cast<uint8_t>(index), path.hop_limit,
                      path.traffic_class, path.flow_label};
      }
      return way;
    }
  }
  return std::nullopt;
}

QpTerms QpTerms::Of(const mad::Mad& req_or_rep) {
  const auto read = [&](const auto& fields) {
    return QpTerms{req_or_rep.Get(fields.local_qpn), req_or_rep.Get(fields.starting_psn),
                   req_or_rep.Get(fields.responder_resources),
                   req_or_rep.Get(fields.initiator_depth), req_or_rep.Get(fields.rnr_retry_count)};
  };
  return req_or_rep.attribute_id() == UMAD_CM_ATTR_REQ ? read(mad::kReq) : read(mad::kRep);
}

void ConnectionTerms::NoteReq(const mad::Mad& req) {
  p_key = req.Get(mad::kReq.partition_key);
  mtu = req.Get(mad::kReq.path_packet_payload_mtu);
  retry_count = req.Get(mad::kReq.retry_count);
}

ibv_qp_attr ConnectionTerms::AtInit() const {
  const int reads = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  ibv_qp_attr wanted{.qp_state = IBV_QPS_INIT};
  wanted.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | (own.responder_resources != 0 ? reads : 0);
  wanted.port_num = primary.port;
  wanted.pkey_index = primary.to.p_key_index;
  return wanted;
}

ibv_qp_attr ConnectionTerms::AtRts() const {
  ibv_qp_attr wanted = AtInit();
  wanted.qp_state = IBV_QPS_RTS;
  wanted.ah_attr = AddressVectorOf(primary);
  wanted.path_mtu = static_cast<ibv_mtu>(mtu);
  wanted.dest_qp_num = peer.qpn.value();
  wanted.rq_psn = own.starting_psn.value();
  wanted.sq_psn = peer.starting_psn.value();
  wanted.max_dest_rd_atomic = std::min(own.responder_resources, peer.initiator_depth);
  wanted.max_rd_atomic = std::min(own.initiator_depth, peer.responder_resources);
  wanted.timeout = chosen_ack_timeout.value_or(primary.ack_timeout);
  wanted.retry_cnt = retry_count;
  wanted.rnr_retry = peer.rnr_retry;
  return alternate ? Armed(wanted) : wanted;
}

ibv_qp_attr ConnectionTerms::Armed(ibv_qp_attr attributes) const {
  attributes.alt_ah_attr = AddressVectorOf(*alternate);
  attributes.alt_port_num = alternate->port;
  attributes.alt_pkey_index = alternate->to.p_key_index;
  attributes.alt_timeout = alternate->ack_timeout;
  attributes.path_mig_state = IBV_MIG_ARMED;
  return attributes;
}

}  // namespace weft::scenarios
