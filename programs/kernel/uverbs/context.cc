// The way of a command to its handler, and the commands about the device and its memory.
#include "programs/kernel/uverbs/context.h"

#include <cerrno>
#include <utility>

#include "programs/kernel/uverbs/attributes.h"
#include "programs/preload/protocol.h"

namespace weft::programs {

VerbsContext::VerbsContext(hca_model::Host& host, Pacer& pacer, std::unique_ptr<RingFile> rings,
                           std::function<void()> on_closed)
    : host_(host),
      adapter_(host.adapter()),
      pacer_(pacer),
      rings_(std::move(rings)),
      on_closed_(std::move(on_closed)) {}

// No window is left by the time that the regions go, so nothing here can fail.
VerbsContext::~VerbsContext() {
  qps_.clear();
  for (const auto& [handle, window] : windows_) adapter_.keys().Free(window.key).IgnoreError();
  for (const auto& [handle, region] : regions_) adapter_.keys().Free(region.key).IgnoreError();
}

// A program that polls would otherwise never learn of it.
void VerbsContext::OnPowerOff() {
  for (const auto& [handle, user] : qps_) {
    const ibv_qp_state state = user->qp().state();
    if (state != IBV_QPS_RESET && state != IBV_QPS_ERR) user->qp().Fail("power off");
  }
  EventSource(async_events_, 0).RaiseAsync(IBV_EVENT_DEVICE_FATAL);
}

int VerbsContext::Write(Command& command) {
  constexpr size_t kWordSize = 4;
  const auto header = StructAt<ib_uverbs_cmd_hdr>(command.bytes);
  if (command.bytes.size() < sizeof(header)) return EINVAL;
  if (is_started() == (header.command == IB_USER_VERBS_CMD_GET_CONTEXT)) return EINVAL;
  if ((header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED) != 0)
    return WriteExtended(header, command);
  if (header.in_words * kWordSize != command.bytes.size()) return EINVAL;

  Call call{command, command.bytes.substr(sizeof(header))};
  if (const int error = Dispatch(header.command, call)) return error;
  if (call.response.empty()) return 0;
  if (call.response.size() > header.out_words * kWordSize) return ENOSPC;
  // Every command that has a response begins with its address.
  return command.memory->CopyOut(StructAt<uint64_t>(call.input), call.response) ? 0 : EFAULT;
}

// The other extended commands only add features that the provider lacks.
int VerbsContext::WriteExtended(const ib_uverbs_cmd_hdr& header, Command& command) {
  constexpr size_t kWordSize = 8;
  const auto extension = StructAt<ib_uverbs_ex_cmd_hdr>(command.bytes, sizeof(header));
  constexpr size_t kHeadersSize = sizeof(header) + sizeof(extension);
  if (command.bytes.size() < kHeadersSize) return EINVAL;
  Call call{command, command.bytes.substr(kHeadersSize)};
  const size_t room = header.out_words * kWordSize;
  const uint32_t code = header.command & ~IB_USER_VERBS_CMD_FLAG_EXTENDED;
  const int error = code == IB_USER_VERBS_EX_CMD_QUERY_DEVICE ? QueryDeviceEx(room, call)
                    : code == IB_USER_VERBS_EX_CMD_CREATE_QP  ? CreateQpEx(room, call)
                                                              : EOPNOTSUPP;
  if (error != 0) return error;
  if (call.response.size() > room + extension.provider_out_words * kWordSize) return ENOSPC;
  return command.memory->CopyOut(extension.response, call.response) ? 0 : EFAULT;
}

int VerbsContext::QueryDeviceEx(size_t room, Call& call) const {
  ib_uverbs_ex_query_device_resp response{
      DeviceAttributes(adapter_.fabric().topology().node(host_.node()))};
  response.device_cap_flags_ex = response.base.device_cap_flags;
  response.response_length = std::min(sizeof(response), room);
  if (room < offsetof(ib_uverbs_ex_query_device_resp, odp_caps)) return ENOSPC;
  call.Respond(response);
  call.response.resize(response.response_length);
  return 0;
}

template <typename Input>
int VerbsContext::Run(int (VerbsContext::*handler)(const Input&, Call&), Call& call) {
  if (call.input.size() < sizeof(Input)) return ENOSPC;
  return (this->*handler)(StructAt<Input>(call.input), call);
}

int VerbsContext::Dispatch(uint32_t code, Call& call) {
  using C = VerbsContext;
  // clang-format off
  switch (code) {
    case IB_USER_VERBS_CMD_GET_CONTEXT:         return Run(&C::GetContext, call);
    case IB_USER_VERBS_CMD_QUERY_DEVICE:        return Run(&C::QueryDevice, call);
    case IB_USER_VERBS_CMD_QUERY_PORT:          return Run(&C::QueryPort, call);
    case IB_USER_VERBS_CMD_ALLOC_PD:            return Run(&C::AllocPd, call);
    case IB_USER_VERBS_CMD_DEALLOC_PD:          return Run(&C::DeallocPd, call);
    case IB_USER_VERBS_CMD_REG_MR:              return Run(&C::RegMr, call);
    case IB_USER_VERBS_CMD_DEREG_MR:            return Run(&C::DeregMr, call);
    case IB_USER_VERBS_CMD_ALLOC_MW:            return Run(&C::AllocMw, call);
    case IB_USER_VERBS_CMD_DEALLOC_MW:          return Run(&C::DeallocMw, call);
    case IB_USER_VERBS_CMD_CREATE_AH:           return Run(&C::CreateAh, call);
    case IB_USER_VERBS_CMD_DESTROY_AH:          return Run(&C::DestroyAh, call);
    case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL: return Run(&C::CreateCompChannel, call);
    case IB_USER_VERBS_CMD_CREATE_CQ:           return Run(&C::CreateCq, call);
    case IB_USER_VERBS_CMD_RESIZE_CQ:           return Run(&C::ResizeCq, call);
    case IB_USER_VERBS_CMD_REQ_NOTIFY_CQ:       return Run(&C::ReqNotifyCq, call);
    case IB_USER_VERBS_CMD_DESTROY_CQ:          return Run(&C::DestroyCq, call);
    case IB_USER_VERBS_CMD_CREATE_SRQ:          return Run(&C::CreateSrq, call);
    case IB_USER_VERBS_CMD_MODIFY_SRQ:          return Run(&C::ModifySrq, call);
    case IB_USER_VERBS_CMD_QUERY_SRQ:           return Run(&C::QuerySrq, call);
    case IB_USER_VERBS_CMD_DESTROY_SRQ:         return Run(&C::DestroySrq, call);
    case IB_USER_VERBS_CMD_CREATE_QP:           return Run(&C::CreateQp, call);
    case IB_USER_VERBS_CMD_MODIFY_QP:           return Run(&C::ModifyQp, call);
    case IB_USER_VERBS_CMD_QUERY_QP:            return Run(&C::QueryQp, call);
    case IB_USER_VERBS_CMD_DESTROY_QP:          return Run(&C::DestroyQp, call);
    case IB_USER_VERBS_CMD_POST_SEND:           return Run(&C::PostSend, call);
    case IB_USER_VERBS_CMD_POST_RECV:           return Run(&C::PostRecv, call);
    case IB_USER_VERBS_CMD_ATTACH_MCAST:        return Run(&C::AttachMcast, call);
    case IB_USER_VERBS_CMD_DETACH_MCAST:        return Run(&C::DetachMcast, call);
    default:                                    return EOPNOTSUPP;
  }
  // clang-format on
}

// The count can wrap in a program that runs for days.
uint32_t VerbsContext::NewHandle() {
  const auto is_taken = [this](const auto&... tables) {
    return last_handle_ == 0 || (tables.contains(last_handle_) || ...);
  };
  do {
    last_handle_ = (last_handle_ + 1) % dropin::kHandleCount;
  } while (is_taken(domains_, regions_, windows_, address_handles_, cqs_, srqs_, qps_));
  return last_handle_;
}

int VerbsContext::GetContext(const ib_uverbs_get_context& input, Call& call) {
  async_events_ = EventPipe::Create(pacer_, sizeof(ib_uverbs_async_event_desc),
                                    call.command.new_descriptor, on_closed_);
  if (async_events_ == nullptr) return errno;
  call.command.new_descriptor_address = input.response;
  for (int port = 1; port <= adapter_.port_count(); ++port) {
    active_ports_[port] = host_.transport(port).port().state == mad::PortState::kActive;
    port_watches_.push_back(host_.transport(port).WatchPort(
        [this, port](mad::PortChange change) { OnPortChange(port, change); }));
  }
  return call.Respond(ib_uverbs_get_context_resp{.num_comp_vectors = kCompletionVectors});
}

void VerbsContext::OnPortChange(PortNumber port, mad::PortChange change) {
  EventSource events(async_events_, port);
  switch (change) {
    case mad::PortChange::kState: {
      const bool is_active = host_.transport(port).port().state == mad::PortState::kActive;
      if (active_ports_[port] == is_active) return;
      active_ports_[port] = is_active;
      return events.RaiseAsync(is_active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
    }
    case mad::PortChange::kLid:
      return events.RaiseAsync(IBV_EVENT_LID_CHANGE);
    case mad::PortChange::kSmLid:
      return events.RaiseAsync(IBV_EVENT_SM_CHANGE);
    case mad::PortChange::kGids:
      return events.RaiseAsync(IBV_EVENT_GID_CHANGE);
    case mad::PortChange::kPKeys:
      return events.RaiseAsync(IBV_EVENT_PKEY_CHANGE);
    case mad::PortChange::kClientReregister:
      return events.RaiseAsync(IBV_EVENT_CLIENT_REREGISTER);
    case mad::PortChange::kRemoved:
      return events.RaiseAsync(IBV_EVENT_DEVICE_FATAL);
  }
}

int VerbsContext::QueryDevice(const ib_uverbs_query_device& /*input*/, Call& call) {
  return call.Respond(DeviceAttributes(adapter_.fabric().topology().node(host_.node())));
}

int VerbsContext::QueryPort(const ib_uverbs_query_port& input, Call& call) {
  if (!HasPort(input.port_num)) return EINVAL;
  return call.Respond(PortAttributes(adapter_.fabric().port({host_.node(), input.port_num})));
}

int VerbsContext::AllocPd(const ib_uverbs_alloc_pd& /*input*/, Call& call) {
  if (domains_.size() == kMostObjects) return ENOMEM;
  const uint32_t handle = NewHandle();
  domains_[handle] = std::make_shared<hca_model::ProtectionDomain>(adapter_.keys().NewDomain());
  return call.Respond(ib_uverbs_alloc_pd_resp{handle});
}

int VerbsContext::DeallocPd(const ib_uverbs_dealloc_pd& input, Call& /*call*/) {
  if (const int error = CheckUnused(domains_, input.pd_handle)) return error;
  domains_.erase(input.pd_handle);
  return 0;
}

int VerbsContext::RegMr(const ib_uverbs_reg_mr& input, Call& call) {
  constexpr uint32_t kKnownAccess =
      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
      IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB |
      IBV_ACCESS_ON_DEMAND | IBV_ACCESS_OPTIONAL_RANGE;
  const DomainUse domain = ObjectAt(domains_, input.pd_handle);
  if (!domain || (input.access_flags & ~kKnownAccess) != 0 ||
      (input.start - input.hca_va) % getpagesize() != 0) {
    return EINVAL;
  }
  if ((input.access_flags & IBV_ACCESS_ON_DEMAND) != 0) return EOPNOTSUPP;
  if (regions_.size() == kMostObjects) return ENOMEM;
  const bool is_zero_based = (input.access_flags & IBV_ACCESS_ZERO_BASED) != 0;
  const absl::StatusOr<uint32_t> key = adapter_.keys().Register(
      {*domain, call.command.memory, input.start, is_zero_based ? 0 : input.hca_va, input.length,
       input.access_flags});
  if (!key.ok()) return ErrnoOf(key.status());
  const uint32_t handle = NewHandle();
  regions_[handle] = {domain, *key};
  return call.Respond(ib_uverbs_reg_mr_resp{handle, *key, *key});
}

int VerbsContext::DeregMr(const ib_uverbs_dereg_mr& input, Call& /*call*/) {
  return FreeKey(regions_, input.mr_handle);
}

int VerbsContext::AllocMw(const ib_uverbs_alloc_mw& input, Call& call) {
  const DomainUse domain = ObjectAt(domains_, input.pd_handle);
  if (!domain || (input.mw_type != IBV_MW_TYPE_1 && input.mw_type != IBV_MW_TYPE_2)) return EINVAL;
  if (windows_.size() == kMostObjects) return ENOMEM;
  const absl::StatusOr<uint32_t> key =
      adapter_.keys().AllocateWindow(*domain, static_cast<ibv_mw_type>(input.mw_type));
  if (!key.ok()) return ErrnoOf(key.status());
  const uint32_t handle = NewHandle();
  windows_[handle] = {domain, *key};
  return call.Respond(ib_uverbs_alloc_mw_resp{handle, *key});
}

int VerbsContext::DeallocMw(const ib_uverbs_dealloc_mw& input, Call& /*call*/) {
  return FreeKey(windows_, input.mw_handle);
}

int VerbsContext::FreeKey(std::map<uint32_t, Key>& keys, uint32_t handle) {
  const auto found = keys.find(handle);
  if (found == keys.end()) return EINVAL;
  if (!adapter_.keys().Free(found->second.key).ok()) return EBUSY;
  keys.erase(found);
  return 0;
}

int VerbsContext::CreateAh(const ib_uverbs_create_ah& input, Call& call) {
  const DomainUse domain = ObjectAt(domains_, input.pd_handle);
  const mad::Address address = AddressOf(input.attr);
  if (!domain || !HasPort(input.attr.port_num) ||
      (address.grh && address.grh->gid_index >= fabric::kGuidsPerPort)) {
    return EINVAL;
  }
  if (address_handles_.size() == kMostObjects) return ENOMEM;
  // The handle is never 0, which would make the provider look for an Ethernet address.
  const uint32_t handle = NewHandle();
  address_handles_[handle] = {domain, address};
  return call.Respond(ib_uverbs_create_ah_resp{handle}, rxe_create_ah_resp{handle});
}

int VerbsContext::DestroyAh(const ib_uverbs_destroy_ah& input, Call& /*call*/) {
  return address_handles_.erase(input.ah_handle) != 0 ? 0 : EINVAL;
}

}  // namespace weft::programs
