// A recording's CM messages to and from our side, found by the connection that they belong to.
#pragma once

#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "scenarios/import/report.h"

namespace weft::scenarios {

class CmThreads {
 public:
  using Messages = std::vector<const ReportedMad*>;

  // `report` must outlive this, and its MADs must stay where they are.
  CmThreads(const Report& report, size_t ours);

  // Whether it is a CM message between our side and another.
  bool Includes(const ReportedMad& reported) const;

  // The messages that share a comm ID with `member`, oldest first. Only the few dozen that are
  // nearest to `position` are given, which keeps an import linear.
  Messages Around(const ReportedMad& member, const ReportedMad& position) const;

  // Our side's first message after `position`: of those around `member`, or of all. Null if none.
  const ReportedMad* NextOfOurs(const ReportedMad& member, const ReportedMad& position) const;
  const ReportedMad* NextOfOurs(const ReportedMad& position) const;

 private:
  using Key = std::pair<size_t, CommId>;  // The party whose comm ID it is.

  std::vector<Key> KeysOf(const ReportedMad& reported) const;

  const size_t ours_;
  std::map<Key, Messages> threads_;
  Messages sent_by_us_;
};

}  // namespace weft::scenarios
