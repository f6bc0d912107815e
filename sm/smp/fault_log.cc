#include "sm/smp/fault_log.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::sm {

void FaultLog::BeginSweep() {
  count_ = 0;
  out_of_reach_ = 0;
  first_.clear();
  silent_nodes_.clear();
  logged_last_sweep_ = std::exchange(logged_, {});
}

void FaultLog::Add(std::string text) {
  if (count_++ == 0) first_ = text;
  Warn(std::move(text));
}

void FaultLog::AddSilentNode(DirectedPath path, std::string text) {
  silent_nodes_.push_back(std::move(path));
  Add(std::move(text));
}

void FaultLog::AddOutOfReach(std::string text) {
  ++out_of_reach_;
  Add(std::move(text));
}

void FaultLog::Warn(std::string text) {
  const bool is_news = logged_.insert(text).second && !logged_last_sweep_.contains(text);
  env_.Log(is_news ? mad::Severity::kWarning : mad::Severity::kDebug, kLogComponent,
           std::move(text));
}

std::string FaultLog::Summarize() const {
  return count_ > 1 ? absl::StrCat(first_, " (and ", count_ - 1, " more)") : first_;
}

}  // namespace weft::sm
