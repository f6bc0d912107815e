// A QP's side of the wire: the headers that it writes, the checks that it makes, and its paths.
#include <utility>

#include "hca_model/qp/qp.h"
#include "hca_model/qp/qp_rules.h"
#include "hca_model/transport/rc_responder.h"
#include "hca_model/transport/send_queue.h"
#include "hca_model/transport/unreliable_responders.h"

namespace weft::hca_model {
namespace {

std::unique_ptr<Responder> NewResponder(Qp& qp) {
  if (qp.type() == IBV_QPT_RC) return std::make_unique<RcResponder>(qp);
  if (qp.type() == IBV_QPT_UC) return std::make_unique<UcResponder>(qp);
  return std::make_unique<UdResponder>(qp);
}

}  // namespace

using fabric::Burst;

uint32_t Qp::mtu() const {
  const unsigned code = type() != IBV_QPT_UD
                            ? static_cast<unsigned>(attributes_.path_mtu)
                            : adapter_.fabric().port(port()).info.Get(mad::kPortInfo.neighbor_mtu);
  return 128U << code;
}

Burst Qp::NewBurst(Burst::Kind kind) const {
  const ibv_ah_attr& path = attributes_.ah_attr;
  mad::Address peer{.lid = Lid(path.dlid),
                    .qpn = Qpn(attributes_.dest_qp_num),
                    .sl = path.sl,
                    .path_bits = path.src_path_bits};
  if (path.is_global != 0) {
    peer.grh = {mad::ReadGid(path.grh.dgid.raw), path.grh.sgid_index, path.grh.hop_limit,
                path.grh.traffic_class, path.grh.flow_label};
  }
  return NewBurst(kind, peer);
}

Burst Qp::NewBurst(Burst::Kind kind, const mad::Address& to) const {
  const fabric::Port& own = adapter_.fabric().port(port());
  return {.kind = kind,
          .reliable = type() == IBV_QPT_RC,
          .source_lid = own.LidWith(to.path_bits),
          .destination_lid = to.lid,
          .sl = to.sl,
          .grh = to.grh,
          .source_gid = to.grh ? own.gid(to.grh->gid_index) : Gid(),
          .p_key = own.p_keys()[attributes_.pkey_index],
          .destination_qp = to.qpn,
          .migrated = attributes_.path_mig_state == IBV_MIG_MIGRATED,
          .mtu = mtu(),
          .sender = incarnation_};
}

void Qp::Receive(PortNumber port, const Burst& burst) {
  if (const std::optional<absl::string_view> refusal = Admit(port, burst)) {
    return adapter_.data_plane().RecordLoss(adapter_.node(), burst, *refusal);
  }
  if (burst.is_response()) {
    if (send_queue_) send_queue_->OnResponse(burst);
    return;
  }
  if (!responder_) responder_ = NewResponder(*this);
  responder_->OnRequest(burst);
}

// An RC packet does not name its source QP, so nothing here can tell an old connection's from ours.
std::optional<absl::string_view> Qp::Admit(PortNumber port, const Burst& burst) {
  if (state() < IBV_QPS_RTR || state() == IBV_QPS_ERR) return "the QP is not receiving";
  const bool is_datagram = burst.kind == Burst::Kind::kDatagram;
  if (is_datagram != (type() == IBV_QPT_UD) || burst.reliable != (type() == IBV_QPT_RC)) {
    return "the QP is of another type";
  }

  const fabric::PortRef at{adapter_.node(), port};
  const fabric::Port& own = adapter_.fabric().port(at);
  const auto came_by = [&](PortNumber number, const ibv_ah_attr& path) {
    return port == number && burst.source_lid == Lid(path.dlid) &&
           burst.destination_lid == own.LidWith(path.src_path_bits);
  };
  const bool by_primary = is_datagram ? port == attributes_.port_num
                                      : came_by(attributes_.port_num, attributes_.ah_attr);
  const bool migrates =
      !by_primary && burst.migrated && attributes_.path_mig_state == IBV_MIG_ARMED;
  if (migrates && !came_by(attributes_.alt_port_num, attributes_.alt_ah_attr)) {
    Raise(IBV_EVENT_PATH_MIG_ERR);
    return "it came by neither of the QP's paths";
  }
  if (!by_primary && !migrates) return "it did not come by the QP's path";

  const uint16_t p_key_index = migrates ? attributes_.alt_pkey_index : attributes_.pkey_index;
  if (!PKeysMatch(burst.p_key, own.p_keys()[p_key_index])) {
    adapter_.data_plane().CountViolation(at, mad::kPortInfo.p_key_violations);
    return "P_Key violation";
  }
  if (is_datagram && burst.q_key != QKey(attributes_.qkey)) {
    adapter_.data_plane().CountViolation(at, mad::kPortInfo.q_key_violations);
    return "Q_Key violation";
  }
  if (migrates) Migrate();
  return std::nullopt;
}

bool Qp::Migrate() {
  if (attributes_.path_mig_state != IBV_MIG_ARMED) return false;
  TakeAlternatePath(attributes_);
  Raise(IBV_EVENT_PATH_MIG);
  if (send_queue_) send_queue_->OnMigrated();
  return true;
}

// The true peer was connected after we came to be, and is no older than the QP that had our peer's
// number when we connected. Its own number proves nothing: packets do not carry it, and a changed
// REQ or REP may have given us another. A QP whose port has taken over its peer's LID talks to
// itself, which is no earlier connection.
void Qp::CheckOrigin(const Burst& burst) const {
  const fabric::Incarnation& sender = burst.sender;
  if (sender.born == incarnation_.born) return;
  const bool has_peers_number = sender.qpn == Qpn(attributes_.dest_qp_num);
  if (sender.connected < incarnation_.born || (has_peers_number && sender.born < peer_born_)) {
    adapter_.data_plane().RecordLateData(incarnation_, burst);
  }
}

}  // namespace weft::hca_model
