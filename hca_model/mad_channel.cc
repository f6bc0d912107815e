#include "hca_model/mad_channel.h"

#include <algorithm>

#include "mad/support/status_macros.h"

namespace weft::hca_model {
namespace {

constexpr mad::MadField<uint32_t> kVendorOui{"vendor.oui", mad::Byte(37), mad::Bits(24)};

bool HasOui(mad::MgmtClass mgmt_class) {
  const auto number = static_cast<uint8_t>(mgmt_class);
  return number >= UMAD_CLASS_VENDOR_RANGE2_START && number <= UMAD_CLASS_VENDOR_RANGE2_END;
}

}  // namespace

absl::Status CheckRegistration(const mad::Registration& registration) {
  if (HasOui(registration.mgmt_class) && registration.oui == 0) {
    return absl::InvalidArgumentError("this vendor class needs an OUI");
  }
  for (const mad::Method method : registration.methods) {
    if ((static_cast<uint8_t>(method) & UMAD_METHOD_RESP_MASK) != 0) {
      return absl::InvalidArgumentError("a response's method cannot be registered");
    }
  }
  return absl::OkStatus();
}

MadChannel::~MadChannel() {
  for (const auto& [tid, sends] : pending_) {
    for (const PendingSend& send : sends) queue().Cancel(send.timeout);
  }
  port_.Unregister(*this);
}

bool MadChannel::Holds(mad::MgmtClass mgmt_class, uint8_t version, uint32_t oui,
                       mad::Method method) const {
  return registration_.mgmt_class == mgmt_class && registration_.class_version == version &&
         (!HasOui(mgmt_class) || registration_.oui == oui) &&
         std::ranges::find(registration_.methods, method) != registration_.methods.end();
}

bool MadChannel::Overlaps(const mad::Registration& other) const {
  return std::ranges::any_of(other.methods, [&](mad::Method method) {
    return Holds(other.mgmt_class, other.class_version, other.oui, method);
  });
}

bool MadChannel::ListensFor(const mad::Mad& request) const {
  return Holds(request.mgmt_class(), request.Get(mad::kHeader.class_version),
               request.Get(kVendorOui), request.method());
}

absl::Status MadChannel::Send(const mad::Mad& mad, const mad::Address& to, Duration timeout) {
  PendingSend send{mad.mgmt_class(), mad.is_response(), to.lid};
  const Tid tid =
      send.is_response ? mad.tid() : Tid(uint64_t{id_} << 32 | (mad.tid().value() & UINT32_MAX));
  // The segments and ACKs of one RMPP transfer all carry its TID.
  if (!mad.is_rmpp() && IsBusy(tid, send)) {
    return absl::AlreadyExistsError("a send with this TID is pending");
  }
  WEFT_RETURN_IF_ERROR(
      port_.fabric().Transmit(port_.ref(), mad::Mad(mad).Set(mad::kHeader.tid, tid), to));
  if (timeout > Duration()) {
    send.timeout = queue().After(timeout, [this, tid] { TimeOut(tid); });
    pending_[tid].push_back(send);
    ++pending_count_;
  }
  return absl::OkStatus();
}

bool MadChannel::IsBusy(Tid tid, const PendingSend& send) const {
  const auto found = pending_.find(tid);
  return found != pending_.end() && std::ranges::any_of(found->second, [&](const PendingSend& old) {
           return old.mgmt_class == send.mgmt_class && old.is_response == send.is_response &&
                  (!send.is_response || old.to == send.to);
         });
}

bool MadChannel::CompleteSend(const mad::Mad& response) {
  // Like the kernel, it does not ask who sent the response.
  return EndSend(response.tid(), [&](const PendingSend& send) {
    return !send.is_response && send.mgmt_class == response.mgmt_class();
  });
}

void MadChannel::TimeOut(Tid tid) {
  // A step is no longer pending once it has begun, which singles out this one's send.
  EndSend(tid, [this](const PendingSend& send) { return !queue().IsPending(send.timeout); });
  port_.ReportTimeout(tid, id_);
}

bool MadChannel::EndSend(Tid tid, absl::FunctionRef<bool(const PendingSend&)> chosen) {
  const auto found = pending_.find(tid);
  if (found == pending_.end()) return false;
  auto& sends = found->second;
  const auto* send = std::ranges::find_if(sends, chosen);
  if (send == sends.end()) return false;
  queue().Cancel(send->timeout);
  sends.erase(send);
  if (sends.empty()) pending_.erase(found);
  --pending_count_;
  return true;
}

}  // namespace weft::hca_model
