// The options of calls on an ID, as the explorer draws them. Each returns text that begins with a
// space, or none. They favour the ends of each range, and now and then go one past.
#pragma once

#include <cstdint>
#include <string>

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

class CmOptions {
 public:
  // `draft` must outlive it.
  explicit CmOptions(Draft& draft);

  // Private data that no other line of the scenario has, for a field of `room` bytes.
  std::string PrivateData(size_t room);
  std::string OfListen();
  std::string OfConnect();
  std::string OfSidr();
  std::string OfAccept();
  std::string OfReject();
  std::string OfMra();
  std::string OfApr();

 private:
  // " KEY=" and one of `values`, as often as this seed gives options.
  std::string Perhaps(const char* key, std::initializer_list<const char*> values);
  std::string OfQp();

  Draft& draft_;
  const uint64_t percent_;
  uint64_t payloads_ = 0;
  bool has_chosen_psn_ = false;
};

}  // namespace weft::scenarios
