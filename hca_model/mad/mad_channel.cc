#include "hca_model/mad/mad_channel.h"

#include <algorithm>

#include "mad/support/status_macros.h"

namespace weft::hca_model {

MadChannel::~MadChannel() {
  for (const auto& [tid, sends] : pending_) {
    for (const PendingSend& send : sends) queue().Cancel(send.timeout);
  }
  port_.Unregister(*this);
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
