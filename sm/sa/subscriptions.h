// InformInfo: who wants to hear of which notices.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "mad/address.h"
#include "mad/wire/common_attributes.h"
#include "sm/sa/request.h"

namespace weft::sm::sa {

struct Subscription {
  // By its filter and its trust alone; partitions are for the caller to check.
  bool Wants(const mad::Notice& notice) const;

  mad::InformInfo filter;
  mad::Address address;  // Where it came from, and so where its Reports go.
  bool is_trusted = false;
};

class Subscriptions {
 public:
  static constexpr size_t kMaxPerPort = 256;

  // Subscribes or unsubscribes. Subscribing twice makes one subscription.
  Answer Set(const Request& request);

  // InformInfoRecord, for Get and GetTable. Only a trusted request sees the subscribers' QPNs.
  Answer Find(const Request& request) const;

  void RemoveAll(Guid port) { by_port_.erase(port); }

  const std::map<Guid, std::vector<Subscription>>& by_port() const { return by_port_; }

 private:
  Answer Subscribe(const Request& request, const Subscription& subscription);
  Answer Unsubscribe(Guid port, const Subscription& subscription);

  std::map<Guid, std::vector<Subscription>> by_port_;
};

}  // namespace weft::sm::sa
