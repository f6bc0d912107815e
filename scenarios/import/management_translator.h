// Turns what a recording has of the SA and SM into lines: a client's requests are sent, and the
// answers are expected of our SM.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "scenarios/import/script.h"

namespace weft::scenarios {

class ManagementTranslator {
 public:
  explicit ManagementTranslator(Script& script);

  // For any MAD but the CM's that is to or from our side.
  void Translate(const ReportedMad& reported);
  // Remarks on the requests that the recording leaves unanswered.
  void Finish();

 private:
  using Key = std::tuple<size_t, Tid>;  // The client, and its transaction.

  void Ask(const ReportedMad& request);
  std::string FieldsOf(const ReportedMad& request) const;

  Script& script_;
  std::multimap<Key, const ReportedMad*> answers_;
  std::set<std::pair<Key, const ReportedMad*>> requests_;
  std::set<Key> answered_;
  std::map<std::string, uint64_t> asked_;  // By type.
  std::map<std::string, uint64_t> unanswered_;
};

}  // namespace weft::scenarios
