// The QP attributes that follow from a handshake.
#include <algorithm>

#include "cm/internal/connection.h"

namespace weft::cm {
namespace {

ibv_ah_attr AddressVector(const Route& route) {
  ibv_ah_attr vector{};
  vector.dlid = route.address.lid.value();
  vector.sl = route.address.sl;
  vector.src_path_bits = route.address.path_bits;
  vector.static_rate = route.rate;
  vector.port_num = route.port->status().number;
  if (const std::optional<mad::Grh>& grh = route.address.grh) {
    vector.is_global = 1;
    mad::WriteGid(vector.grh.dgid.raw, grh->gid);
    vector.grh.flow_label = grh->flow_label;
    vector.grh.sgid_index = grh->gid_index;
    vector.grh.hop_limit = grh->hop_limit;
    vector.grh.traffic_class = grh->traffic_class;
  }
  return vector;
}

void LoadAlternate(const Route& route, mad::QpChange& change) {
  change.mask |= IBV_QP_ALT_PATH;
  change.attributes.alt_ah_attr = AddressVector(route);
  change.attributes.alt_port_num = route.port->status().number;
  change.attributes.alt_pkey_index = route.address.p_key_index;
  change.attributes.alt_timeout = route.ack_timeout;
}

void ArmMigration(mad::QpChange& change) {
  change.mask |= IBV_QP_PATH_MIG_STATE;
  change.attributes.path_mig_state = IBV_MIG_REARM;
}

mad::QpChange ToInit(const Route& route, const QpParams& qp) {
  mad::QpChange change{.mask =
                           IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS};
  change.attributes.qp_state = IBV_QPS_INIT;
  change.attributes.pkey_index = route.address.p_key_index;
  change.attributes.port_num = route.port->status().number;
  change.attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  if (qp.responder_resources > 0) {
    change.attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  }
  return change;
}

// The starting PSN of a REQ or REP is the one that its sender expects to receive.
mad::QpChange ToRtr(const Routes& routes, uint8_t mtu, const QpParams& qp, const QpParams& peer) {
  mad::QpChange change{.mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                               IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER};
  change.attributes.qp_state = IBV_QPS_RTR;
  change.attributes.ah_attr = AddressVector(routes.primary);
  change.attributes.path_mtu = static_cast<ibv_mtu>(mtu);
  change.attributes.dest_qp_num = peer.qpn.value();
  change.attributes.rq_psn = qp.starting_psn.value();
  change.attributes.max_dest_rd_atomic = std::min(qp.responder_resources, peer.initiator_depth);
  if (routes.alternate) LoadAlternate(*routes.alternate, change);
  return change;
}

mad::QpChange ToRts(const Routes& routes, const QpParams& qp, const QpParams& peer) {
  mad::QpChange change{.mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                               IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC};
  change.attributes.qp_state = IBV_QPS_RTS;
  change.attributes.sq_psn = peer.starting_psn.value();
  change.attributes.timeout = qp.ack_timeout.value_or(routes.primary.ack_timeout);
  change.attributes.retry_cnt = peer.retry_count;
  change.attributes.rnr_retry = peer.rnr_retry_count;
  change.attributes.max_rd_atomic = std::min(qp.initiator_depth, peer.responder_resources);
  if (routes.alternate) ArmMigration(change);
  return change;
}

mad::QpChange ForDatagrams(ibv_qp_state target, const Route& route, const QpParams& qp) {
  mad::QpChange change{.mask = IBV_QP_STATE};
  change.attributes.qp_state = target;
  if (target == IBV_QPS_INIT) {
    change.mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
    change.attributes.pkey_index = route.address.p_key_index;
    change.attributes.port_num = route.port->status().number;
    change.attributes.qkey = kDatagramQKey.value();
  } else if (target == IBV_QPS_RTS) {
    change.mask |= IBV_QP_SQ_PSN;
    change.attributes.sq_psn = qp.starting_psn.value();
  }
  return change;
}

}  // namespace

absl::StatusOr<mad::QpChange> Connection::QpChangeFor(ibv_qp_state target,
                                                      const QpParams& qp) const {
  if (target != IBV_QPS_INIT && target != IBV_QPS_RTR && target != IBV_QPS_RTS) {
    return absl::InvalidArgumentError("the CM takes a QP only to INIT, RTR or RTS");
  }
  if (state_ == State::kSidrReqRcvd) return ForDatagrams(target, routes_.primary, qp);
  const bool knows_peer =
      IsIn({State::kReqRcvd, State::kMraReqSent, State::kRepSent, State::kRepRcvd,
            State::kMraRepSent, State::kMraRepRcvd, State::kEstablished});
  if (target == IBV_QPS_INIT && (knows_peer || IsIn({State::kReqSent, State::kMraReqRcvd}))) {
    return ToInit(routes_.primary, qp);
  }
  if (!knows_peer) return WrongState("set up a QP");
  return target == IBV_QPS_RTR ? ToRtr(routes_, mtu_, qp, remote_qp_)
                               : ToRts(routes_, qp, remote_qp_);
}

absl::StatusOr<mad::QpChange> Connection::QpChangeForAlternatePath() const {
  if (state_ != State::kEstablished) return WrongState("load an alternate path");
  if (!routes_.alternate) return absl::FailedPreconditionError("there is no alternate path");
  mad::QpChange change{.mask = IBV_QP_STATE};
  change.attributes.qp_state = IBV_QPS_RTS;
  LoadAlternate(*routes_.alternate, change);
  ArmMigration(change);
  return change;
}

}  // namespace weft::cm
