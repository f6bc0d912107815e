#include "programs/guest/guest.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <utility>

#include "mad/support/status_macros.h"
#include "programs/kernel/uverbs/attributes.h"

namespace weft::programs {
namespace {

static_assert(static_cast<int>(WEFT_WITH_GRH) == IBV_WC_GRH &&
              static_cast<int>(WEFT_WITH_IMMEDIATE) == IBV_WC_WITH_IMM &&
              static_cast<int>(WEFT_WITH_INVALIDATE) == IBV_WC_WITH_INV);
static_assert(sizeof(ibv_sge) == sizeof(ib_uverbs_sge));

// REQUIRES: the opcode is one of ibv_wr_opcode.
hca_model::SendWork SendWorkOf(const weft_send& send, hca_model::ScatterList buffers,
                               bool is_datagram) {
  hca_model::SendWork work{.id = send.id,
                           .opcode = static_cast<ibv_wr_opcode>(send.opcode),
                           .flags = send.flags,
                           .immediate = send.immediate,
                           .key_to_invalidate = send.immediate};
  if (hca_model::LengthOf(buffers) > kMostMessageBytes) {
    work.defect = IBV_WC_LOC_LEN_ERR;
  } else {
    work.length = hca_model::LengthOf(buffers);
    work.buffers = std::move(buffers);
  }
  if (is_datagram) {
    work.to = AddressOf(send.to);
    work.to->qpn = Qpn(send.remote_qpn & mad::kMulticastQpn.value());
    work.to->q_key = QKey(send.q_key);
    work.to->p_key_index = send.p_key_index;
    return work;
  }
  const bool swaps = work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
  work.remote = {send.remote_address, send.key};
  work.compare = swaps ? send.compare_add : 0;
  work.swap_or_add = swaps ? send.swap : send.compare_add;
  return work;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Guest>> Guest::Start(Site& site, Pacer& pacer, NodeId node,
                                                    Machine machine) {
  const fabric::NodeSpec& spec = site.fabric().topology().node(node);
  if (spec.is_switch()) return absl::InvalidArgumentError("it is a switch");
  if (spec.port_count() > WEFT_MOST_PORTS) {
    return absl::InvalidArgumentError(absl::StrCat("it has over ", +WEFT_MOST_PORTS, " ports"));
  }
  hca_model::Host* host = site.host(node);
  if (host == nullptr) return absl::UnavailableError("it is powered off");
  std::shared_ptr<GuestMemory> memory = GuestMemory::Map(machine.memory.get());
  if (!memory) return absl::UnavailableError("its memory cannot be shared");
  WEFT_RETURN_IF_ERROR(site.fabric().data_plane().Prepare());

  std::unique_ptr<Guest> guest(
      new Guest(host->adapter(), pacer, std::move(machine), std::move(memory)));
  WEFT_ASSIGN_OR_RETURN(guest->cm_loan_, site.BorrowCmClass(node));
  WEFT_ASSIGN_OR_RETURN(guest->diversion_, host->Divert(*guest));
  guest->Describe();
  return guest;
}

Guest::Guest(hca_model::Adapter& adapter, Pacer& pacer, Machine machine,
             std::shared_ptr<GuestMemory> memory)
    : adapter_(adapter),
      machine_(std::move(machine)),
      writer_(pacer, machine_.frames.get()),
      regions_(adapter.keys(), std::move(memory)),
      watch_(pacer.Watch(machine_.frames.get(), POLLIN, [this] { Read(); })) {}

void Guest::Describe() {
  for (PortNumber number = 1; number <= adapter_.port_count(); ++number) {
    ports_.try_emplace(number, adapter_, writer_, number);
  }
  const fabric::NodeSpec& spec = adapter_.fabric().topology().node(node());
  weft_device device{.attributes = DeviceAttributes(spec)};
  spec.description.copy(device.description, sizeof(device.description));
  writer_.Write(WEFT_DEVICE, BytesOf(device));
}

void Guest::Read() {
  std::array<char, 64 << 10> buffer;
  const ssize_t count = recv(machine_.frames.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) return End(/*is_broken=*/false);
  unread_.append(buffer.data(), count);

  absl::string_view rest = unread_;
  while (rest.size() >= sizeof(weft_header)) {
    const auto header = StructAt<weft_header>(rest);
    if (header.size > WEFT_LONGEST_BODY) return End(/*is_broken=*/true);
    if (rest.size() < sizeof(header) + header.size) break;
    if (!Serve(header.kind, rest.substr(sizeof(header), header.size))) {
      return End(/*is_broken=*/true);
    }
    rest.remove_prefix(sizeof(header) + header.size);
  }
  unread_.erase(0, unread_.size() - rest.size());
}

void Guest::End(bool is_broken) {
  const std::function<void(bool)> on_end = machine_.on_end;
  on_end(is_broken);
}

void Guest::Reply(const absl::Status& status, uint32_t value) {
  if (status.ok()) return writer_.Reply(0, value);
  writer_.Reply(absl::IsResourceExhausted(status) ? ENOMEM : EINVAL);
}

bool Guest::Serve(uint32_t kind, absl::string_view body) {
  switch (kind) {
    case WEFT_LOCAL_SMP:
    case WEFT_SET_IS_SM:
      return ServePort(kind, body);
    case WEFT_CREATE_QP:
      return CreateQp(StructAt<weft_new_qp>(body));
    case WEFT_MODIFY_QP:
      return ServeQp(kind, StructAt<ib_uverbs_modify_qp>(body).qp_handle, body);
    case WEFT_QUERY_QP:
    case WEFT_ATTACH:
    case WEFT_DETACH:
      return ServeQp(kind, StructAt<uint32_t>(body), body);
    case WEFT_DESTROY_QP:
      if (qps_.erase(StructAt<uint32_t>(body)) == 0) return false;
      writer_.Reply(0);
      return true;
    case WEFT_REGISTER: {
      const absl::StatusOr<uint32_t> key = regions_.Register(
          StructAt<weft_region>(body), EntriesAfter<uint32_t>(body, sizeof(weft_region)));
      Reply(key.status(), key.value_or(0));
      return true;
    }
    case WEFT_DEREGISTER:
      Reply(regions_.Deregister(StructAt<uint32_t>(body)));
      return true;
    case WEFT_SEND:
      return PostSend(body);
    case WEFT_RECEIVE:
      return PostReceive(body);
    default:
      return false;
  }
}

bool Guest::ServePort(uint32_t kind, absl::string_view body) {
  const auto port = ports_.find(StructAt<uint32_t>(body));
  if (port == ports_.end()) return false;
  if (kind == WEFT_LOCAL_SMP) {
    mad::Mad smp;
    smp.bytes = StructAt<decltype(smp.bytes)>(body, offsetof(weft_smp, bytes));
    port->second.AskSma(smp);
  } else {
    port->second.SetIsSm(StructAt<weft_is_sm>(body).is_sm != 0);
    writer_.Reply(0);
  }
  return true;
}

bool Guest::CreateQp(const weft_new_qp& wanted) {
  if (qps_.contains(wanted.handle) || wanted.type > IBV_QPT_UD) return false;
  const hca_model::ProtectionDomain domain = regions_.Domain(wanted.domain);
  if (wanted.type <= WEFT_QP1) {
    const auto port = ports_.find(wanted.port);
    auto qp = port != ports_.end() ? port->second.OpenMadQp(wanted, domain) : nullptr;
    writer_.Reply(qp ? 0 : EINVAL, wanted.type);
    if (qp) qps_[wanted.handle] = std::move(qp);
    return true;
  }
  const absl::StatusOr<Qpn> number = qps_.size() < kMostQueues
                                         ? adapter_.TakeNumber()
                                         : absl::ResourceExhaustedError("too many QPs");
  if (number.ok()) {
    qps_[wanted.handle] = std::make_unique<GuestDataQp>(adapter_, writer_, wanted, domain, *number);
  }
  Reply(number.status(), number.value_or(Qpn()).value());
  return true;
}

bool Guest::ServeQp(uint32_t kind, uint32_t handle, absl::string_view body) {
  const auto found = qps_.find(handle);
  hca_model::Qp* qp = found != qps_.end() ? found->second->model() : nullptr;
  if (qp == nullptr) return false;
  if (kind == WEFT_MODIFY_QP) {
    const std::optional<mad::QpChange> change = QpChangeOf(StructAt<ib_uverbs_modify_qp>(body));
    Reply(change ? qp->Modify(*change) : absl::InvalidArgumentError("no such value"));
  } else if (kind == WEFT_QUERY_QP) {
    ib_uverbs_query_qp_resp response = QueryResponseOf(qp->attributes());
    response.sq_draining = qp->is_draining();
    writer_.Reply(0, 0, BytesOf(response));
  } else {
    const auto group = StructAt<weft_group>(body);
    const Gid mgid = mad::ReadGid(group.mgid);
    const Lid mlid(static_cast<uint16_t>(group.mlid));
    Reply(kind == WEFT_ATTACH ? qp->AttachMulticast(mgid, mlid) : qp->DetachMulticast(mgid, mlid));
  }
  return true;
}

bool Guest::PostSend(absl::string_view body) {
  const auto send = StructAt<weft_send>(body);
  const auto found = qps_.find(send.handle);
  if (found == qps_.end()) return false;
  GuestQp& qp = *found->second;
  const bool is_datagram = qp.model() == nullptr || qp.model()->type() == IBV_QPT_UD;
  if (send.opcode == WEFT_FAST_REGISTER && !is_datagram) {
    return qp.PostSend({.id = send.id,
                        .opcode = IBV_WR_BIND_MW,
                        .flags = send.flags,
                        .binding = regions_.BindingOf(send.key, send.region,
                                                      EntriesAfter<uint32_t>(body, sizeof(send)))});
  }
  hca_model::ScatterList buffers = EntriesAfter<ibv_sge>(body, sizeof(send));
  if (send.opcode > IBV_WR_SEND_WITH_INV || buffers.size() > kMostScatterEntries) return false;
  return qp.PostSend(SendWorkOf(send, std::move(buffers), is_datagram));
}

bool Guest::PostReceive(absl::string_view body) {
  const auto receive = StructAt<weft_receive>(body);
  hca_model::ScatterList buffers = EntriesAfter<ibv_sge>(body, sizeof(receive));
  const auto found = qps_.find(receive.handle);
  if (found == qps_.end() || buffers.size() > kMostScatterEntries) return false;
  return found->second->PostReceive({receive.id, hca_model::LengthOf(buffers), std::move(buffers)});
}

}  // namespace weft::programs
