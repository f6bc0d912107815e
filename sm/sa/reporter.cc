#include "sm/sa/reporter.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace weft::sm::sa {

void Reporter::Send(Guid port, const mad::Address& to, Duration response_time,
                    const mad::Notice& notice) {
  Outbox& outbox = outboxes_[port];
  if (outbox.waiting.size() == kMaxWaiting) {
    outbox.waiting.pop_front();
    WarnOnce(port, outbox, "is too slow for its Reports; the oldest are dropped");
  }
  outbox.waiting.push_back({notice, to, response_time});
  FillWindow(port, outbox);
}

size_t Reporter::waiting() const {
  size_t count = 0;
  for (const auto& [port, outbox] : outboxes_) count += outbox.waiting.size();
  return count;
}

void Reporter::FillWindow(Guid port, Outbox& outbox) {
  constexpr Duration kLongestTimeout = std::chrono::seconds(5);
  for (; outbox.calls.size() < kWindow && !outbox.waiting.empty(); outbox.waiting.pop_front()) {
    const Report& report = outbox.waiting.front();
    mad::RetryPolicy policy;
    policy.timeout = std::clamp(report.response_time, policy.timeout, kLongestTimeout);
    mad::Mad request =
        mad::MakeMad(mad::MgmtClass::kSubnAdm, mad::Method::kReport, mad::Notice::kId);
    request.set_payload(report.notice);

    const auto call = outbox.calls.emplace(outbox.calls.end());
    *call = agent_.Call(request, report.to, policy,
                        [this, port, &outbox, call](const absl::StatusOr<mad::Message>& response) {
                          if (!response.ok()) WarnOnce(port, outbox, "did not answer a Report");
                          outbox.calls.erase(call);
                          FillWindow(port, outbox);
                        });
  }
  if (outbox.calls.empty()) outboxes_.erase(port);
}

void Reporter::WarnOnce(Guid port, Outbox& outbox, absl::string_view problem) {
  if (std::exchange(outbox.has_warned, true)) return;
  env_.Log(mad::Severity::kWarning, "sa", absl::StrCat("port ", FormatGuid(port), " ", problem));
}

}  // namespace weft::sm::sa
