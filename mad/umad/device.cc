#include "mad/umad/device.h"

#include <fcntl.h>
#include <infiniband/umad.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "mad/registration.h"
#include "mad/umad/refusals.h"

namespace weft::umad {
namespace {

// libibumad's header and one MAD. Where the MAD starts depends on the kernel's ABI.
struct alignas(ib_user_mad_t) UmadBuffer {
  uint8_t* mad() { return static_cast<uint8_t*>(umad_get_mad(this)); }
  ib_mad_addr_t& address() { return *umad_get_mad_addr(this); }

  std::array<uint8_t, sizeof(ib_user_mad_t) + mad::Mad::kSize> bytes{};
};

void WriteAddress(const mad::Address& to, UmadBuffer& buffer) {
  ib_mad_addr_t& address = buffer.address();
  address.qpn = htobe32(to.qpn.value());
  address.qkey = htobe32(to.q_key.value());
  address.lid = htobe16(to.lid.value());
  address.sl = to.sl;
  address.path_bits = to.path_bits;
  umad_set_pkey(&buffer, to.p_key_index);
  if (!to.grh) return;
  address.grh_present = 1;
  address.gid_index = to.grh->gid_index;
  address.hop_limit = to.grh->hop_limit;
  address.traffic_class = to.grh->traffic_class;
  address.flow_label = htobe32(to.grh->flow_label);
  mad::WriteGid(address.gid, to.grh->gid);
}

mad::Address ReadAddress(UmadBuffer& buffer) {
  const ib_mad_addr_t& address = buffer.address();
  const Qpn qpn(be32toh(address.qpn));
  mad::Address from{.lid = Lid(be16toh(address.lid)),
                    .qpn = qpn,
                    .q_key = qpn == kSmiQpn ? QKey(0) : kGsiQKey,  // The kernel reports none.
                    .sl = address.sl,
                    .p_key_index = static_cast<uint16_t>(umad_get_pkey(&buffer)),
                    .path_bits = address.path_bits};
  if (address.grh_present != 0) {
    from.grh = {.gid = mad::ReadGid(address.gid),
                .gid_index = address.gid_index,
                .hop_limit = address.hop_limit,
                .traffic_class = address.traffic_class,
                .flow_label = be32toh(address.flow_label)};
  }
  return from;
}

// A call of libibumad that fails in the kernel returns a code of its own, and leaves the cause in
// errno. One that fails earlier may not set errno, so clear that first.
int CauseOf(int result) { return errno != 0 ? errno : -result; }

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Device::Open(const LocalPort& port) {
  errno = 0;
  const int id = umad_open_port(port.ca.c_str(), port.status.number);
  if (id < 0) return CannotOpen(port, id == -EIO ? CauseOf(id) : -id);
  return std::unique_ptr<Device>(new Device(port, id));
}

Device::~Device() { umad_close_port(id_); }

int Device::fd() const { return umad_get_fd(id_); }

absl::StatusOr<AgentId> Device::Register(const mad::Registration& registration) {
  using Word = long;  // NOLINT(google-runtime-int): libibumad's type.
  constexpr size_t kWordBits = sizeof(Word) * CHAR_BIT;
  std::array<Word, 128 / kWordBits> mask{};
  for (const mad::Method method : registration.methods) {
    const auto bit = static_cast<size_t>(method);
    mask[bit / kWordBits] |= static_cast<Word>(1UL << bit % kWordBits);
  }
  Word* methods = registration.methods.empty() ? nullptr : mask.data();
  const auto mgmt_class = static_cast<int>(registration.mgmt_class);
  constexpr uint8_t kNoKernelRmpp = 0;
  std::array<uint8_t, 3> oui = {static_cast<uint8_t>(registration.oui >> 16),
                                static_cast<uint8_t>(registration.oui >> 8),
                                static_cast<uint8_t>(registration.oui)};
  const bool has_oui = mad::HasOui(registration.mgmt_class);
  if (has_oui && registration.class_version != 1) {
    return absl::UnimplementedError("a vendor class with an OUI can only have version 1 here");
  }
  errno = 0;
  const int agent =
      has_oui ? umad_register_oui(id_, mgmt_class, kNoKernelRmpp, oui.data(), methods)
              : umad_register(id_, mgmt_class, registration.class_version, kNoKernelRmpp, methods);
  if (agent < 0) return CannotRegister(port_, registration, CauseOf(agent));
  return AgentId(static_cast<uint32_t>(agent));
}

void Device::Unregister(AgentId agent) { umad_unregister(id_, static_cast<int>(agent.value())); }

absl::Status Device::Send(AgentId agent, const mad::Mad& mad, const mad::Address& to,
                          Duration timeout) {
  UmadBuffer buffer;
  WriteAddress(to, buffer);
  std::ranges::copy(mad.bytes, buffer.mad());
  const int64_t milliseconds = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
  errno = 0;
  const int result = umad_send(id_, static_cast<int>(agent.value()), &buffer, mad::Mad::kSize,
                               static_cast<int>(std::clamp<int64_t>(milliseconds, 0, INT_MAX)),
                               /*retries=*/0);
  if (result >= 0) return absl::OkStatus();
  const int error = CauseOf(result);
  return {error == EINVAL ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnavailable,
          absl::StrCat(port_.name(), " refused a MAD: ", std::strerror(error))};
}

absl::StatusOr<std::optional<Arrival>> Device::Receive() {
  if (umad_poll(id_, 0) == -ETIMEDOUT) return std::nullopt;
  UmadBuffer buffer;
  int length = mad::Mad::kSize;
  errno = 0;
  const int agent = umad_recv(id_, &buffer, &length, 0);
  if (agent < 0) {
    const int error = CauseOf(agent);
    if (error == EAGAIN || error == EINTR || error == ETIMEDOUT) return std::nullopt;
    return absl::UnavailableError(absl::StrCat(port_.name(), " is gone: ", std::strerror(error)));
  }
  Arrival arrival{.agent = AgentId(static_cast<uint32_t>(agent)),
                  .timed_out = umad_status(&buffer) != 0,
                  .from = ReadAddress(buffer)};
  std::copy_n(buffer.mad(), std::clamp<int>(length, 0, mad::Mad::kSize), arrival.mad.bytes.begin());
  return arrival;
}

absl::StatusOr<Descriptor> Device::OpenIsSm() const {
  std::array<char, PATH_MAX> path{};
  const int result =
      umad_get_issm_path(port_.ca.c_str(), port_.status.number, path.data(), path.size());
  if (result < 0) return CannotClaimIsSm(port_, -result);
  // Without O_NONBLOCK this would wait for the SM that holds it to end.
  Descriptor issm(open(path.data(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!issm.is_open()) return CannotClaimIsSm(port_, errno);
  return issm;
}

}  // namespace weft::umad
