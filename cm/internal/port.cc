#include "cm/internal/port.h"

#include "mad/support/status_macros.h"

namespace weft::cm {
namespace {

constexpr Duration kBusyPause = std::chrono::microseconds(100);
constexpr int kMaxRefusals = 100;
constexpr size_t kMaxWaiting = 4096;

}  // namespace

absl::Status Port::Open() {
  WEFT_ASSIGN_OR_RETURN(
      channel_,
      transport_.Register({mad::MgmtClass::kCm, class_version_, {mad::Method::kSend}}, *this));
  watch_ = transport_.WatchPort([this](mad::PortChange change) {
    if (change == mad::PortChange::kRemoved) owner_.OnRemoved();
  });
  return absl::OkStatus();
}

void Port::Close() {
  channel_.reset();
  waiting_.clear();
  busy_timer_.Cancel();
}

absl::Status Port::Send(mad::Mad mad, const mad::Address& to) {
  if (!channel_) return absl::UnavailableError("the adapter was removed");
  mad.Set(mad::kHeader.class_version, class_version_);
  if (waiting_.empty()) {
    absl::Status sent = channel_->Send(mad, to, Duration::zero());
    if (!absl::IsAlreadyExists(sent)) return sent;
    SendWaitingSoon();
  }
  if (waiting_.size() == kMaxWaiting) {
    return absl::ResourceExhaustedError("too many CM messages are waiting for the port");
  }
  waiting_.push_back({mad, to});
  return absl::OkStatus();
}

void Port::SendWaitingSoon() {
  busy_timer_ = env_.After("busy TID", kBusyPause, [this] { SendWaiting(); });
}

// A message that fails here is lost, which the protocol's retries repair.
void Port::SendWaiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& next = waiting_.front();
    const absl::Status sent = channel_->Send(next.mad, next.to, Duration::zero());
    if (absl::IsAlreadyExists(sent) && ++next.refusals < kMaxRefusals) {
      SendWaitingSoon();
      return;
    }
    if (!sent.ok()) env_.Log(mad::Severity::kWarning, "cm", "cannot send: " + sent.ToString());
  }
}

void Port::OnMad(const mad::Mad& mad, const mad::Address& from) {
  if (mad.Get(mad::kHeader.base_version) == UMAD_BASE_VERSION &&
      mad.Get(mad::kHeader.class_version) == class_version_) {
    owner_.OnMad(*this, mad, from);
  }
}

}  // namespace weft::cm
