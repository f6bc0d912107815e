// One rdma_cm ID: what Linux's cma does above the CM and the SA. The QP is the program's own.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "cm/id.h"
#include "programs/kernel/ucma/cm_event.h"
#include "programs/kernel/ucma/rdma_cm.h"

namespace weft::programs {

// The calls are those of librdmacm, and return 0 or the kernel's errno.
class CmId final : private cm::Id::Observer {
 public:
  // See RdmaCm::NewId.
  CmId(RdmaCm& rdma_cm, uint32_t handle, std::vector<Place> places, uint16_t port_space,
       ibv_qp_type qp_type);
  CmId(const CmId&) = delete;
  CmId& operator=(const CmId&) = delete;
  ~CmId() override;

  uint32_t handle() const { return handle_; }
  // Null while it is a request that the program has not read.
  CmChannel* channel() const { return channel_; }
  void set_channel(CmChannel* channel) { channel_ = channel; }
  // What the program knows it by. It has no events before it has one.
  void set_tag(uint64_t tag) { tag_ = tag; }

  // Counts an event as read. The library waits for as many acknowledgements before it frees the ID.
  void OnEventRead(const CmEvent& event);
  uint32_t events_read() const { return events_read_; }

  // Addresses and routes, in cm_id.cc.

  int Bind(CmAddress address);
  int ResolveAddress(const std::optional<CmAddress>& source, const CmAddress& destination,
                     Duration timeout);
  int ResolveRoute(Duration timeout);
  int SetPath(const mad::PathRecord& path);
  // One of RDMA_OPTION_ID's.
  int SetOption(uint32_t name, absl::string_view value);
  // With `as_gids`, both addresses are given in AF_IB.
  rdma_ucm_query_addr_resp Addresses(bool as_gids) const;
  const std::optional<mad::PathRecord>& path() const { return path_; }

  int Join(const CmAddress& group, bool sends_only, uint64_t tag, uint32_t& membership);
  bool HasMembership(uint32_t membership) const { return memberships_.contains(membership); }
  // Returns how many of its events were read. REQUIRES: HasMembership.
  uint32_t Leave(uint32_t membership);

  // Connections, in cm_id_connection.cc.

  int Listen(uint32_t backlog);
  int Connect(const rdma_ucm_conn_param& parameters);
  // The active side's has no valid `parameters`, and sends the RTU.
  int Accept(const rdma_ucm_conn_param& parameters);
  int Reject(cm::RejectReason reason, mad::ByteSpan private_data);
  int Disconnect();
  int Notify(uint32_t qp_event);
  int QpChangeFor(ibv_qp_state target, mad::QpChange& change) const;

  // For RdmaCm.

  const std::vector<Place>& places() const { return places_; }
  bool MayUse(NodeId node) const;
  bool UsesCmOf(NodeId node) const;
  const CmAddress& source() const { return source_; }
  ServiceId ServiceAt(uint16_t port) const;
  bool shares_port() const { return shares_port_; }
  bool keeps_to_family() const { return keeps_to_family_.value_or(source_.family == AF_INET); }
  bool has_room_in_backlog() const { return backlog_left_ > 0; }
  // False, and `event` is left as it was, unless the request is for this listener's address.
  bool TakeRequest(NodeId node, cm::IdEvent& event);
  void OnDeviceRemoval();
  // Lets go of its connection without a word, if that is on `node`.
  void DropConnectionOn(NodeId node);

 private:
  enum class State : uint8_t {
    kIdle,
    kBound,
    kResolvingAddress,
    kAddressResolved,
    kResolvingRoute,
    kRouteResolved,
    kListening,
    kConnecting,  // Or connected.
    kDisconnected,
    kRemoved,
  };

  struct Membership {
    Handle join;
    uint32_t events_read = 0;
  };

  bool is_datagram() const { return qp_type_ == IBV_QPT_UD; }
  const fabric::Port& PortAt(fabric::PortRef port) const;
  mad::Env& EnvOf(NodeId node) const { return rdma_cm_.site().host(node)->env(); }
  PKey p_key() const;
  QKey q_key() const;

  std::optional<fabric::PortRef> FindLocalPort(const CmAddress& address) const;
  fabric::PortRef ChoosePort(const CmAddress& destination) const;
  CmAddress AddressOf(fabric::PortRef port, sa_family_t family) const;
  void TryToResolve(Time deadline);
  // The error that ends the resolution, 0 if it has succeeded, or -EAGAIN.
  int FindDestination();
  void OnPath(const absl::StatusOr<mad::PathRecord>& path);
  // How a datagram reaches the far end of the ID's path.
  ib_uverbs_ah_attr AddressHandleForPath() const;

  void OnEvent(cm::Id& id, cm::IdEvent& event) override;
  void OnMessage(const mad::Mad& message);
  void OnDatagramService(const mad::Mad& sidr_rep);
  void End(int status);
  void AdoptRequest(fabric::PortRef port, cm::IdEvent& event, rdma_ucm_event_resp& response);
  void TakeQp(const rdma_ucm_conn_param& parameters);

  // The second form also records it, under `name`, as an event of the CM's ID.
  void Raise(CmEventType type, int status = 0, rdma_ucm_event_resp response = {});
  void Raise(absl::string_view name, CmEventType type, int status = 0,
             const rdma_ucm_event_resp& response = {});

  RdmaCm& rdma_cm_;
  const uint32_t handle_;
  const std::vector<Place> places_;
  const uint16_t port_space_;
  const ibv_qp_type qp_type_;
  CmChannel* channel_ = nullptr;
  uint64_t tag_ = 0;
  uint32_t events_read_ = 0;
  State state_ = State::kIdle;

  bool shares_port_ = false;
  std::optional<bool> keeps_to_family_;
  uint8_t type_of_service_ = 0;

  CmAddress source_;
  CmAddress destination_;
  std::optional<fabric::PortRef> port_;  // Once it is bound to one.
  Gid destination_gid_;
  std::optional<mad::PathRecord> path_;
  mad::Timer timer_;  // Of a resolution, or for the MRA of a request.
  Handle path_query_;

  uint32_t backlog_left_ = 0;
  std::map<NodeId, Handle> listening_;
  cm::QpParams qp_;
  std::unique_ptr<cm::Id> connection_;
  std::map<uint32_t, Membership> memberships_;  // By handle.
};

}  // namespace weft::programs
