#include "programs/kernel/ucma/channel.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "programs/kernel/struct_bytes.h"
#include "programs/kernel/ucma/cm_id.h"
#include "programs/kernel/uverbs/attributes.h"

namespace weft::programs {
namespace {

constexpr size_t kMostIdsPerChannel = 65536;
// With this many events unread, a program may only read them, or destroy.
constexpr size_t kMostUnreadEvents = 4 * kMostIdsPerChannel;

int OnBind(CmId& id, const rdma_ucm_bind& input, const CmCall& /*call*/) {
  const std::optional<CmAddress> address = CmAddress::Parse(input.addr, input.addr_size);
  return address ? id.Bind(*address) : EINVAL;
}

int OnResolveAddress(CmId& id, const rdma_ucm_resolve_addr& input, const CmCall& /*call*/) {
  const std::optional<CmAddress> source = CmAddress::Parse(input.src_addr, input.src_size);
  const std::optional<CmAddress> destination = CmAddress::Parse(input.dst_addr, input.dst_size);
  if (!destination || (input.src_size != 0 && !source)) return EINVAL;
  return id.ResolveAddress(source, *destination, std::chrono::milliseconds(input.timeout_ms));
}

int OnResolveRoute(CmId& id, const rdma_ucm_resolve_route& input, const CmCall& /*call*/) {
  return id.ResolveRoute(std::chrono::milliseconds(input.timeout_ms));
}

constexpr uint32_t kPrimaryPathFlags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;

int OnQuery(CmId& id, const rdma_ucm_query& input, const CmCall& call) {
  if (input.option > RDMA_USER_CM_QUERY_GID) return ENOSYS;
  if (input.option != RDMA_USER_CM_QUERY_PATH) {
    return call.Respond(input.response,
                        BytesOf(id.Addresses(input.option == RDMA_USER_CM_QUERY_GID)));
  }
  const std::optional<mad::PathRecord>& known = id.path();
  ib_path_rec_data path{.flags = kPrimaryPathFlags};
  if (known) std::memcpy(path.path_rec, known->bytes.data(), sizeof(path.path_rec));
  const rdma_ucm_query_path_resp count{.num_paths = known ? 1U : 0U};
  return call.Respond(input.response, absl::StrCat(BytesOf(count), BytesOf(path)));
}

int OnListen(CmId& id, const rdma_ucm_listen& input, const CmCall& /*call*/) {
  return id.Listen(input.backlog);
}

int OnConnect(CmId& id, const rdma_ucm_connect& input, const CmCall& /*call*/) {
  return id.Connect(input.conn_param);
}

int OnAccept(CmId& id, const rdma_ucm_accept& input, const CmCall& /*call*/) {
  const int error = id.Accept(input.conn_param);
  if (error == 0 && input.conn_param.valid != 0) id.set_tag(input.uid);
  return error;
}

int OnReject(CmId& id, const rdma_ucm_reject& input, const CmCall& /*call*/) {
  constexpr cm::RejectReason kVendorOptionNotSupported{35};
  const auto reason =
      input.reason == 0 ? cm::RejectReason::kConsumer : cm::RejectReason{input.reason};
  if (reason != cm::RejectReason::kConsumer && reason != kVendorOptionNotSupported) return EINVAL;
  return id.Reject(reason, {input.private_data, input.private_data_len});
}

int OnDisconnect(CmId& id, const rdma_ucm_disconnect& /*input*/, const CmCall& /*call*/) {
  return id.Disconnect();
}

int OnInitQpAttr(CmId& id, const rdma_ucm_init_qp_attr& input, const CmCall& call) {
  if (input.qp_state > IBV_QPS_ERR) return EINVAL;
  mad::QpChange change;
  if (const int error = id.QpChangeFor(static_cast<ibv_qp_state>(input.qp_state), change)) {
    return error;
  }
  return call.Respond(input.response, BytesOf(KernelFormOf(change)));
}

int OnSetOption(CmId& id, const rdma_ucm_set_option& input, const CmCall& call) {
  std::array<uint8_t, 8 * sizeof(ib_path_rec_data)> buffer{};
  if (input.optlen > buffer.size()) return EINVAL;
  if (!call.command.memory->Read(input.optval, {buffer.data(), input.optlen})) return EFAULT;
  absl::string_view value = BytesOf(buffer).substr(0, input.optlen);
  if (input.level == RDMA_OPTION_ID) return id.SetOption(input.optname, value);
  if (input.level != RDMA_OPTION_IB || input.optname != RDMA_OPTION_IB_PATH) return ENOSYS;
  for (; value.size() >= sizeof(ib_path_rec_data); value.remove_prefix(sizeof(ib_path_rec_data))) {
    const auto given = StructAt<ib_path_rec_data>(value);
    if (given.flags == kPrimaryPathFlags) {
      return id.SetPath(StructAt<mad::PathRecord>(BytesOf(given.path_rec)));
    }
  }
  return EINVAL;
}

int OnNotify(CmId& id, const rdma_ucm_notify& input, const CmCall& /*call*/) {
  return id.Notify(input.event);
}

int OnJoin(CmId& id, const rdma_ucm_join_mcast& input, const CmCall& call) {
  const std::optional<CmAddress> group = CmAddress::Parse(input.addr, input.addr_size);
  if (!group || input.join_flags >= RDMA_MC_JOIN_FLAG_RESERVED) return EINVAL;
  const bool sends_only = input.join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
  rdma_ucm_create_id_resp response{};
  if (const int error = id.Join(*group, sends_only, input.uid, response.id)) return error;
  return call.Respond(input.response, BytesOf(response));
}

}  // namespace

int CmCall::Respond(uint64_t address, absl::string_view response) const {
  return command.memory->CopyOut(address, response.substr(0, room)) ? 0 : EFAULT;
}

std::unique_ptr<CmChannel> CmChannel::Create(RdmaCm& rdma_cm, Pacer& pacer,
                                             std::vector<Place> places, umad::Descriptor& theirs,
                                             std::function<void(FileId)> on_closed) {
  std::unique_ptr<CmChannel> channel(new CmChannel(rdma_cm, std::move(places)));
  channel->pipe_ = EventPipe::Create(
      pacer, 1, theirs,
      [self = channel.get(), on_closed = std::move(on_closed)] { on_closed(self->file_id_); });
  if (channel->pipe_ == nullptr || fchmod(theirs.get(), dropin::kDeviceFileMode) != 0)
    return nullptr;
  channel->file_id_ = channel->pipe_->id();
  return channel;
}

CmChannel::CmChannel(RdmaCm& rdma_cm, std::vector<Place> places)
    : rdma_cm_(rdma_cm), places_(std::move(places)) {
  rdma_cm_.Add(*this);
}

// All events go at once, since looking for those of each ID in turn would take quadratic time.
CmChannel::~CmChannel() {
  for (const CmEvent& event : std::exchange(events_, {})) {
    CmId* request = event.response.id != event.owner ? rdma_cm_.Find(event.response.id) : nullptr;
    if (request != nullptr) rdma_cm_.Destroy(*request);
  }
  while (!ids_.empty()) rdma_cm_.Destroy(*rdma_cm_.Find(*ids_.begin()));
  rdma_cm_.Remove(*this);
}

bool CmChannel::Uses(NodeId node) const {
  return std::ranges::count(places_, node, &Place::node) != 0;
}

void CmChannel::Adopt(CmId& id) {
  id.set_channel(this);
  ids_.insert(id.handle());
}

void CmChannel::Queue(const CmEvent& event) {
  events_.push_back(event);
  pipe_->Write("e");
}

std::vector<CmEvent> CmChannel::Release(CmId& id) {
  ids_.erase(id.handle());
  id.set_channel(nullptr);
  return Withdraw([&](const CmEvent& event) { return event.owner == id.handle(); });
}

std::vector<CmEvent> CmChannel::Withdraw(absl::FunctionRef<bool(const CmEvent&)> is_chosen) {
  std::vector<CmEvent> chosen;
  std::ranges::copy_if(events_, std::back_inserter(chosen), is_chosen);
  if (chosen.empty()) return chosen;
  std::erase_if(events_, is_chosen);
  size_t seen = 0;
  pipe_->Withdraw([&](absl::string_view /*byte*/) { return seen++ < chosen.size(); });
  return chosen;
}

template <typename Input>
int CmChannel::RunOnId(int (*handler)(CmId&, const Input&, const CmCall&), const CmCall& call) {
  const auto input = StructAt<Input>(call.input);
  if (!ids_.contains(input.id)) return ENOENT;
  if (events_.size() >= kMostUnreadEvents) return ENOMEM;
  return handler(*rdma_cm_.Find(input.id), input, call);
}

// librdmacm sends the commands that predate AF_IB only to a kernel that lacks it.
int CmChannel::Write(Command& command) {
  const auto header = StructAt<rdma_ucm_cmd_hdr>(command.bytes);
  if (command.bytes.size() < sizeof(header) + header.in) return EINVAL;
  const CmCall call{command, command.bytes.substr(sizeof(header), header.in), header.out};
  // clang-format off
  switch (header.cmd) {
    case RDMA_USER_CM_CMD_CREATE_ID:     return CreateId(call);
    case RDMA_USER_CM_CMD_DESTROY_ID:    return DestroyId(call);
    case RDMA_USER_CM_CMD_GET_EVENT:     return GetEvent(call);
    case RDMA_USER_CM_CMD_LEAVE_MCAST:   return LeaveMulticast(call);
    case RDMA_USER_CM_CMD_MIGRATE_ID:    return MigrateId(call);
    case RDMA_USER_CM_CMD_BIND:          return RunOnId(OnBind, call);
    case RDMA_USER_CM_CMD_RESOLVE_ADDR:  return RunOnId(OnResolveAddress, call);
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE: return RunOnId(OnResolveRoute, call);
    case RDMA_USER_CM_CMD_QUERY:         return RunOnId(OnQuery, call);
    case RDMA_USER_CM_CMD_LISTEN:        return RunOnId(OnListen, call);
    case RDMA_USER_CM_CMD_CONNECT:       return RunOnId(OnConnect, call);
    case RDMA_USER_CM_CMD_ACCEPT:        return RunOnId(OnAccept, call);
    case RDMA_USER_CM_CMD_REJECT:        return RunOnId(OnReject, call);
    case RDMA_USER_CM_CMD_DISCONNECT:    return RunOnId(OnDisconnect, call);
    case RDMA_USER_CM_CMD_INIT_QP_ATTR:  return RunOnId(OnInitQpAttr, call);
    case RDMA_USER_CM_CMD_SET_OPTION:    return RunOnId(OnSetOption, call);
    case RDMA_USER_CM_CMD_NOTIFY:        return RunOnId(OnNotify, call);
    case RDMA_USER_CM_CMD_JOIN_MCAST:    return RunOnId(OnJoin, call);
    default:                             return ENOSYS;
  }
  // clang-format on
}

int CmChannel::CreateId(const CmCall& call) {
  const auto input = StructAt<rdma_ucm_create_id>(call.input);
  ibv_qp_type type = IBV_QPT_RC;
  if (input.ps == RDMA_PS_UDP || input.ps == RDMA_PS_IPOIB) {
    type = IBV_QPT_UD;
  } else if (input.ps == RDMA_PS_IB && input.qp_type <= IBV_QPT_XRC_RECV) {
    type = static_cast<ibv_qp_type>(input.qp_type);
  } else if (input.ps != RDMA_PS_TCP) {
    return EINVAL;
  }
  if (ids_.size() >= kMostIdsPerChannel) return ENOMEM;
  CmId& id = rdma_cm_.NewId(places_, input.ps, type);
  id.set_tag(input.uid);
  Adopt(id);
  return call.Respond(input.response, BytesOf(rdma_ucm_create_id_resp{id.handle()}));
}

int CmChannel::DestroyId(const CmCall& call) {
  const auto input = StructAt<rdma_ucm_destroy_id>(call.input);
  if (!ids_.contains(input.id)) return ENOENT;
  CmId& id = *rdma_cm_.Find(input.id);
  const rdma_ucm_destroy_id_resp response{id.events_read()};
  rdma_cm_.Destroy(id);
  return call.Respond(input.response, BytesOf(response));
}

int CmChannel::GetEvent(const CmCall& call) {
  if (events_.empty()) return EAGAIN;
  const CmEvent event = events_.front();
  const uint64_t address = StructAt<rdma_ucm_get_event>(call.input).response;
  if (const int error = call.Respond(address, BytesOf(event.response))) {
    pipe_->Write("e");
    return error;
  }
  events_.pop_front();
  // A byte is left over if the one that was read stood for an event that has been withdrawn.
  if (events_.empty()) pipe_->Withdraw([](absl::string_view /*byte*/) { return true; });
  rdma_cm_.Find(event.owner)->OnEventRead(event);
  CmId* request = event.response.id != event.owner ? rdma_cm_.Find(event.response.id) : nullptr;
  if (request != nullptr) Adopt(*request);
  return 0;
}

int CmChannel::LeaveMulticast(const CmCall& call) {
  const auto input = StructAt<rdma_ucm_destroy_id>(call.input);
  for (const uint32_t handle : ids_) {
    CmId& id = *rdma_cm_.Find(handle);
    if (!id.HasMembership(input.id)) continue;
    Withdraw([&](const CmEvent& event) { return event.membership == input.id; });
    return call.Respond(input.response, BytesOf(rdma_ucm_destroy_id_resp{id.Leave(input.id)}));
  }
  return ENOENT;
}

int CmChannel::MigrateId(const CmCall& call) {
  const auto input = StructAt<rdma_ucm_migrate_id>(call.input);
  CmChannel* old = rdma_cm_.FindChannel(call.command.named_file);
  if (old == nullptr) return EINVAL;
  if (!old->ids_.contains(input.id)) return ENOENT;
  CmId& id = *rdma_cm_.Find(input.id);
  for (const CmEvent& event : old->Release(id)) Queue(event);
  Adopt(id);
  return call.Respond(input.response, BytesOf(rdma_ucm_migrate_resp{id.events_read()}));
}

}  // namespace weft::programs
