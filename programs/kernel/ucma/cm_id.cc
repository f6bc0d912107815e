// An ID's addresses, route, options and multicast groups.
#include "programs/kernel/ucma/cm_id.h"

#include <endian.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "programs/kernel/struct_bytes.h"
#include "programs/kernel/ucma/channel.h"

namespace weft::programs {
namespace {

using mad::kPathRecord;

constexpr Duration kResolveInterval = std::chrono::milliseconds(10);
// That of IPoIB's broadcast group, unless partitions.conf gives it another.
constexpr QKey kIpoibQKey{0x0b1b};

uint64_t ServicePrefixOf(uint16_t port_space) { return uint64_t{port_space} << 16; }

void SetGlobalRoute(const Gid& to, uint32_t flow_label, uint8_t hop_limit, uint8_t traffic_class,
                    ib_uverbs_ah_attr& handle) {
  handle.is_global = 1;
  handle.grh = {.flow_label = flow_label, .hop_limit = hop_limit, .traffic_class = traffic_class};
  mad::WriteGid(handle.grh.dgid, to);
}

rdma_ucm_ud_param DescribeGroup(const mad::McMemberRecord& group, PortNumber port) {
  using mad::kMcMemberRecord;
  rdma_ucm_ud_param described{.qp_num = mad::kMulticastQpn.value(),
                              .qkey = group.Get(kMcMemberRecord.q_key).value(),
                              .ah_attr = {.dlid = group.Get(kMcMemberRecord.mlid).value(),
                                          .sl = group.Get(kMcMemberRecord.sl),
                                          .static_rate = group.Get(kMcMemberRecord.rate),
                                          .port_num = port}};
  SetGlobalRoute(group.Get(kMcMemberRecord.mgid), group.Get(kMcMemberRecord.flow_label),
                 group.Get(kMcMemberRecord.hop_limit), group.Get(kMcMemberRecord.tclass),
                 described.ah_attr);
  return described;
}

}  // namespace

CmId::CmId(RdmaCm& rdma_cm, uint32_t handle, std::vector<Place> places, uint16_t port_space,
           ibv_qp_type qp_type)
    : rdma_cm_(rdma_cm),
      handle_(handle),
      places_(std::move(places)),
      port_space_(port_space),
      qp_type_(qp_type),
      qp_{.starting_psn = rdma_cm.DrawPsn()} {}

CmId::~CmId() {
  if (connection_) connection_->Destroy();
}

bool CmId::MayUse(NodeId node) const {
  return std::ranges::count(places_, node, &Place::node) != 0;
}

const fabric::Port& CmId::PortAt(fabric::PortRef port) const {
  return rdma_cm_.site().fabric().port(port);
}

// IPoIB's interface is in the port's first partition.
PKey CmId::p_key() const {
  if (path_) return path_->Get(kPathRecord.p_key);
  if (source_.family == AF_IB && source_.p_key != PKey()) return source_.p_key;
  return AsFullMember(PortAt(*port_).p_keys().front());
}

QKey CmId::q_key() const { return port_space_ == RDMA_PS_IPOIB ? kIpoibQKey : cm::kDatagramQKey; }

ServiceId CmId::ServiceAt(uint16_t port) const {
  return ServiceId(
      (source_.family == AF_IB ? source_.service_prefix : ServicePrefixOf(port_space_)) | port);
}

void CmId::Raise(CmEventType type, int status, rdma_ucm_event_resp response) {
  if (tag_ == 0) return;
  response.uid = tag_;
  if (response.id == 0) response.id = handle_;
  response.event = static_cast<uint32_t>(type);
  response.status = status;
  channel_->Queue({.owner = handle_, .response = response});
}

void CmId::OnEventRead(const CmEvent& event) {
  ++events_read_;
  if (event.membership != 0) ++memberships_.at(event.membership).events_read;
  if (event.response.id != handle_) ++backlog_left_;
}

std::optional<fabric::PortRef> CmId::FindLocalPort(const CmAddress& address) const {
  if (const std::optional<uint32_t> ip = address.ipv4()) {
    const std::optional<fabric::PortRef> holder = rdma_cm_.addresses().HolderOf(*ip);
    return holder && MayUse(holder->node) ? holder : std::nullopt;
  }
  for (const Place& place : places_) {
    const int count = rdma_cm_.site().fabric().topology().node(place.node).port_count();
    for (int number = 1; number <= count && address.family == AF_IB; ++number) {
      const fabric::PortRef port{place.node, static_cast<PortNumber>(number)};
      if (PortAt(port).gid() == address.host) return port;
    }
  }
  return std::nullopt;
}

fabric::PortRef CmId::ChoosePort(const CmAddress& destination) const {
  if (const std::optional<fabric::PortRef> own = FindLocalPort(destination)) return *own;
  const fabric::Fabric& fabric = rdma_cm_.site().fabric();
  for (const Place& place : places_) {
    const fabric::PortRef port{place.node, DefaultPort(fabric, place)};
    if (PortAt(port).state() == mad::PortState::kActive) return port;
  }
  return {places_.front().node, DefaultPort(fabric, places_.front())};
}

CmAddress CmId::AddressOf(fabric::PortRef port, sa_family_t family) const {
  if (family == AF_IB) return {family, PortAt(port).gid()};
  return CmAddress::OfIpv4(family, rdma_cm_.addresses().Of(port).value_or(INADDR_ANY));
}

int CmId::Bind(CmAddress address) {
  if (state_ != State::kIdle) return EINVAL;
  const std::optional<fabric::PortRef> port =
      address.is_any() ? std::nullopt : FindLocalPort(address);
  if (!address.is_any() && !port) return EADDRNOTAVAIL;
  if (address.family == AF_IB) {
    // The IB space may borrow the service IDs of the other two.
    if (address.service_prefix == 0) address.service_prefix = ServicePrefixOf(port_space_);
    const bool is_borrowed = address.service_prefix == ServicePrefixOf(RDMA_PS_TCP) ||
                             address.service_prefix == ServicePrefixOf(RDMA_PS_UDP);
    if (address.service_prefix != ServicePrefixOf(port_space_) &&
        !(port_space_ == RDMA_PS_IB && is_borrowed)) {
      return EPROTONOSUPPORT;
    }
  }
  source_ = address;
  if (const int error = rdma_cm_.ClaimPort(*this, source_.port)) {
    source_ = {};
    return error;
  }
  port_ = port;
  state_ = State::kBound;
  return 0;
}

int CmId::ResolveAddress(const std::optional<CmAddress>& source, const CmAddress& destination,
                         Duration timeout) {
  if (state_ == State::kIdle) {
    CmAddress any = CmAddress::Any(destination.family);
    any.service_prefix = destination.service_prefix;
    any.p_key = destination.p_key;
    if (const int error = Bind(source.value_or(any))) return error;
  }
  if (state_ != State::kBound || source_.family != destination.family) return EINVAL;
  destination_ = destination;
  state_ = State::kResolvingAddress;
  TryToResolve(rdma_cm_.site().fabric().queue().now() + timeout);
  return 0;
}

void CmId::TryToResolve(Time deadline) {
  const int status = FindDestination();
  mad::Env& env = EnvOf(places_.front().node);
  if (status == -EAGAIN && env.Now() < deadline) {
    timer_ = env.After("", kResolveInterval, [this, deadline] { TryToResolve(deadline); });
    return;
  }
  state_ = status == 0 ? State::kAddressResolved : State::kBound;
  Raise(status == 0 ? CmEventType::kAddressResolved : CmEventType::kAddressError,
        status == -EAGAIN ? -ETIMEDOUT : status);
}

// There is no IPoIB, so this stands in for ARP, which is answered once both ports are Active.
int CmId::FindDestination() {
  const fabric::PortRef own = port_ ? *port_ : ChoosePort(destination_);
  if (destination_.is_any()) {
    destination_gid_ = PortAt(own).gid();
  } else if (destination_.family == AF_IB || IsMulticast(destination_.host)) {
    destination_gid_ = destination_.host;
  } else if (const uint32_t ip = destination_.ipv4().value_or(0); !IN_MULTICAST(ip)) {
    if (!rdma_cm_.addresses().IsInNetwork(ip)) return -ENODEV;
    const std::optional<fabric::PortRef> holder = rdma_cm_.addresses().HolderOf(ip);
    const auto is_active = [this](fabric::PortRef port) {
      return PortAt(port).state() == mad::PortState::kActive;
    };
    if (!holder || !is_active(*holder) || !is_active(own)) return -EAGAIN;
    destination_gid_ = PortAt(*holder).gid();
  }
  port_ = own;
  if (source_.is_any() && !destination_.is_any())
    source_.host = AddressOf(own, source_.family).host;
  return 0;
}

int CmId::ResolveRoute(Duration timeout) {
  if (state_ != State::kAddressResolved || timeout == Duration::zero()) return EINVAL;
  const absl::StatusOr<SaPort*> sa = rdma_cm_.SaPortAt(*port_);
  if (!sa.ok()) return ErrnoOf(sa.status());
  mad::PathRecord wanted;
  uint64_t components = 0;
  const auto want = [&](const auto& field, auto value) {
    wanted.Set(field, value);
    components |= field.component;
  };
  want(kPathRecord.dgid, destination_gid_);
  want(kPathRecord.sgid, PortAt(*port_).gid());
  want(kPathRecord.p_key, p_key());
  want(kPathRecord.numb_path, uint8_t{1});
  want(kPathRecord.reversible, true);
  want(kPathRecord.service_id, ServiceAt(destination_.port));
  if (source_.family == AF_INET) want(kPathRecord.qos_class, uint16_t{type_of_service_});
  state_ = State::kResolvingRoute;
  path_query_ = (*sa)->QueryPath(wanted, components, [this](const auto& path) { OnPath(path); });
  timer_ =
      EnvOf(port_->node).After("", timeout, [this] { OnPath(absl::DeadlineExceededError("")); });
  return 0;
}

void CmId::OnPath(const absl::StatusOr<mad::PathRecord>& path) {
  state_ = State::kAddressResolved;
  if (path.ok()) {
    SetPath(*path);
  } else {
    Raise(CmEventType::kRouteError, SaStatusOf(path.status()));
  }
  timer_.Cancel();
  path_query_.Release();
}

int CmId::SetPath(const mad::PathRecord& path) {
  if (state_ != State::kAddressResolved) return EINVAL;
  path_ = path;
  state_ = State::kRouteResolved;
  Raise(CmEventType::kRouteResolved);
  return 0;
}

ib_uverbs_ah_attr CmId::AddressHandleForPath() const {
  const mad::PathRecord& path = *path_;
  ib_uverbs_ah_attr handle{.dlid = path.Get(kPathRecord.dlid).value(),
                           .sl = path.Get(kPathRecord.sl),
                           .src_path_bits = PortAt(*port_).PathBitsOf(path.Get(kPathRecord.slid)),
                           .static_rate = path.Get(kPathRecord.rate),
                           .port_num = port_->port};
  if (path.Get(kPathRecord.hop_limit) > 0) {
    SetGlobalRoute(path.Get(kPathRecord.dgid), path.Get(kPathRecord.flow_label),
                   path.Get(kPathRecord.hop_limit), path.Get(kPathRecord.tclass), handle);
  }
  return handle;
}

int CmId::SetOption(uint32_t name, absl::string_view value) {
  const bool is_flag = name == RDMA_OPTION_ID_REUSEADDR || name == RDMA_OPTION_ID_AFONLY;
  if (name > RDMA_OPTION_ID_ACK_TIMEOUT) return ENOSYS;
  if (value.size() != (is_flag ? sizeof(int) : sizeof(uint8_t))) return EINVAL;
  const bool is_on = StructAt<int>(value) != 0;
  if (name == RDMA_OPTION_ID_TOS) {
    type_of_service_ = StructAt<uint8_t>(value);
  } else if (name == RDMA_OPTION_ID_REUSEADDR) {
    if (is_on ? state_ == State::kListening : state_ != State::kIdle) return EINVAL;
    shares_port_ = is_on;
  } else if (name == RDMA_OPTION_ID_AFONLY) {
    if (state_ != State::kIdle && state_ != State::kBound) return EINVAL;
    keeps_to_family_ = is_on;
  } else {
    if (qp_type_ != IBV_QPT_RC) return EINVAL;
    qp_.ack_timeout = std::min(StructAt<uint8_t>(value), cm::kMaxTimeout);
  }
  return 0;
}

rdma_ucm_query_addr_resp CmId::Addresses(bool as_gids) const {
  rdma_ucm_query_addr_resp response{.ibdev_index = UINT32_MAX};
  CmAddress source = source_;
  CmAddress destination = destination_;
  if (as_gids) {
    const uint64_t prefix = ServiceAt(0).value();
    const PKey key = port_ ? p_key() : PKey();
    source = {AF_IB, port_ ? PortAt(*port_).gid() : Gid(), source_.port, prefix, key};
    destination = {AF_IB, destination_gid_, destination_.port, prefix, key};
  }
  response.src_size = source.WriteTo(response.src_addr);
  response.dst_size = destination.WriteTo(response.dst_addr);
  if (!port_) return response;
  response.node_guid = htobe64(rdma_cm_.site().fabric().topology().node(port_->node).guid.value());
  response.port_num = port_->port;
  response.pkey = htobe16(p_key().value());
  return response;
}

int CmId::Join(const CmAddress& group, bool sends_only, uint64_t tag, uint32_t& membership) {
  constexpr uint8_t kFullMember = 1;
  constexpr uint8_t kSendOnlyFullMember = 8;
  constexpr size_t kMostMemberships = 8192;
  if (!port_ || !is_datagram() || (state_ != State::kBound && state_ != State::kAddressResolved)) {
    return EINVAL;
  }
  if (memberships_.size() == kMostMemberships) return ENOMEM;
  const absl::StatusOr<SaPort*> sa = rdma_cm_.SaPortAt(*port_);
  if (!sa.ok()) return ErrnoOf(sa.status());
  membership = rdma_cm_.NewHandle();
  const auto on_join = [this, tag, membership](int status, const mad::McMemberRecord& record) {
    const CmEventType type =
        status == 0 ? CmEventType::kMulticastJoin : CmEventType::kMulticastError;
    CmEvent event{handle_,
                  membership,
                  {tag, handle_, static_cast<uint32_t>(type), static_cast<uint32_t>(status)}};
    if (status == 0) event.response.param.ud = DescribeGroup(record, port_->port);
    channel_->Queue(event);
  };
  memberships_[membership].join =
      (*sa)->Join({MgidOf(group, port_space_, p_key()), p_key(), q_key(),
                   sends_only ? kSendOnlyFullMember : kFullMember, port_space_ == RDMA_PS_IPOIB},
                  on_join);
  return 0;
}

uint32_t CmId::Leave(uint32_t membership) {
  return memberships_.extract(membership).mapped().events_read;
}

}  // namespace weft::programs
