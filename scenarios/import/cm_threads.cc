#include "scenarios/import/cm_threads.h"

#include <algorithm>

#include "scenarios/import/recorded_cm.h"

namespace weft::scenarios {
namespace {

// A CM sends each message 16 times at most.
constexpr ptrdiff_t kMessagesEachWay = 48;

}  // namespace

CmThreads::CmThreads(const Report& report, size_t ours) : ours_(ours) {
  for (const ReportedMad& reported : report.mads) {
    if (!Includes(reported)) continue;
    for (const Key& key : KeysOf(reported)) threads_[key].push_back(&reported);
    if (reported.from == ours) sent_by_us_.push_back(&reported);
  }
}

bool CmThreads::Includes(const ReportedMad& reported) const {
  return cm::MessageOf(reported.mad) && (reported.from == ours_) != (reported.to == ours_);
}

std::vector<CmThreads::Key> CmThreads::KeysOf(const ReportedMad& reported) const {
  std::vector<Key> keys = {{reported.from, SenderIdOf(reported)},
                           {reported.to, ReceiverIdOf(reported)}};
  std::erase_if(keys, [](const Key& key) { return key.second == CommId(); });
  return keys;
}

CmThreads::Messages CmThreads::Around(const ReportedMad& member,
                                      const ReportedMad& position) const {
  Messages near;
  for (const Key& key : KeysOf(member)) {
    const Messages& thread = threads_.at(key);
    const auto at = std::ranges::lower_bound(thread, &position);
    near.insert(near.end(), at - std::min(kMessagesEachWay, at - thread.begin()),
                at + std::min(kMessagesEachWay, thread.end() - at));
  }
  std::ranges::sort(near);
  near.erase(std::unique(near.begin(), near.end()), near.end());
  return near;
}

const ReportedMad* CmThreads::NextOfOurs(const ReportedMad& member,
                                         const ReportedMad& position) const {
  for (const ReportedMad* other : Around(member, position)) {
    if (other > &position && other->from == ours_) return other;
  }
  return nullptr;
}

const ReportedMad* CmThreads::NextOfOurs(const ReportedMad& position) const {
  const auto next = std::ranges::upper_bound(sent_by_us_, &position);
  return next == sent_by_us_.end() ? nullptr : *next;
}

}  // namespace weft::scenarios
