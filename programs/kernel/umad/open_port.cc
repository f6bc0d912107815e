#include "programs/kernel/umad/open_port.h"

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"

namespace weft::programs {
namespace {

bool WantsCmClass(const dropin::AgentSpec& spec) {
  return spec.mgmt_class == UMAD_CLASS_CM &&
         spec.class_version == mad::ClassVersion(mad::MgmtClass::kCm) &&
         (spec.methods[0] >> UMAD_METHOD_SEND & 1) != 0;
}

}  // namespace

int OpenPort::Register(const dropin::AgentSpec& spec) {
  auto* vacant = std::ranges::find_if(slots_, [](const Slot& slot) { return !slot.agent; });
  if (vacant == slots_.end()) return -ENOMEM;
  const int id = static_cast<int>(vacant - slots_.begin());
  hca_model::Host& host = *site_.host(node());
  Slot slot;
  if (WantsCmClass(spec)) {
    absl::StatusOr<Handle> loan = site_.BorrowCmClass(node());
    if (!loan.ok()) {
      host.env().Log(
          mad::Severity::kWarning, "umad",
          absl::StrCat("a client cannot have the CM class while ", loan.status().message()));
      return -EINVAL;
    }
    slot.cm_class = *std::move(loan);
  }
  slot.agent = std::make_unique<UmadAgent>(host.env(), outbox_, id);
  if (const int error = slot.agent->Register(host.transport(ref_.port), spec)) return -error;
  *vacant = std::move(slot);
  return id;
}

int OpenPort::Unregister(uint32_t id) {
  if (id >= slots_.size() || !slots_[id].agent) return -EINVAL;
  slots_[id].agent.reset();
  slots_[id].cm_class.Release();
  return 0;
}

int OpenPort::Send(absl::string_view bytes) {
  const auto header = StructAt<ib_user_mad_t>(bytes);
  const uint32_t id = header.agent_id;
  if (bytes.size() < sizeof(header) || id >= slots_.size() || !slots_[id].agent) return -EINVAL;
  return -slots_[id].agent->Send(header, bytes.substr(sizeof(header)));
}

}  // namespace weft::programs
