// What the messages of a connection say about its paths and its QPs, and what follows from that.
// It shares no code with the CM, so that the two cannot share a mistake.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "fabric/fabric.h"
#include "mad/wire/sa_records.h"

namespace weft::scenarios {

// What a simulated adapter offers.
inline constexpr uint8_t kAdapterAckDelay = 15;
inline constexpr uint8_t kAdapterReadDepth = 16;

// T of docs/timewait.md, from L and D.
uint8_t AckExponent(int packet_lifetime, int ack_delay);

// A path as a REQ or LAP carries it. Its local end is ours.
struct PathTerms {
  enum class Place : uint8_t { kPrimary, kAlternate, kLap };

  static PathTerms Of(const mad::PathRecord& record);
  // Of a message that came `from` the peer.
  static PathTerms Read(const mad::Mad& message, Place place, const mad::Address& from);
  void Write(mad::Mad& message, Place place) const;

  Lid local_lid;
  Lid remote_lid;
  Gid local_gid;
  Gid remote_gid;
  uint32_t flow_label = 0;
  uint8_t rate = 0;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = 0;
  uint8_t sl = 0;
  bool subnet_local = true;
  uint8_t ack_timeout = 0;
};

// How a node's messages and data reach a peer.
struct Way {
  PortNumber port = 0;
  mad::Address to;
  uint8_t rate = 0;
  uint8_t ack_timeout = 0;
};

// The place of that partition in the port's table, for which a full membership is preferred.
std::optional<uint16_t> PKeyIndexAt(const fabric::Port& port, PKey p_key);

// Nothing if no port of `node` has the path's GID and that partition.
std::optional<Way> FindWay(const fabric::Fabric& fabric, NodeId node, const PathTerms& path,
                           PKey p_key);

// What a REQ or REP says about its sender's QP.
struct QpTerms {
  static QpTerms Of(const mad::Mad& req_or_rep);

  Qpn qpn;
  Psn starting_psn;
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  uint8_t rnr_retry = 0;
};

struct ConnectionTerms {
  // Takes over what a REQ settles for both sides.
  void NoteReq(const mad::Mad& req);
  // The attributes of our QP in INIT, and in RTS.
  ibv_qp_attr AtInit() const;
  ibv_qp_attr AtRts() const;
  // `attributes`, once they hold the alternate path and are armed. REQUIRES: there is one.
  ibv_qp_attr Armed(ibv_qp_attr attributes) const;

  Way primary;
  std::optional<Way> alternate;
  PKey p_key;
  uint8_t mtu = 0;
  uint8_t retry_count = 0;
  QpTerms own;
  QpTerms peer;
  std::optional<uint8_t> chosen_ack_timeout;
};

}  // namespace weft::scenarios
