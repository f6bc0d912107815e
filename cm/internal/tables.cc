#include "cm/internal/tables.h"

#include <algorithm>

#include "mad/support/check.h"

namespace weft::cm {

CommId IdTable::Allocate(Connection& connection, absl::FunctionRef<bool(CommId)> reserved) {
  while (true) {
    const CommId id(counter_++ ^ operand_);
    if (id != CommId(0) && !reserved(id) && connections_.emplace(id, &connection).second) return id;
  }
}

void IdTable::Free(CommId id) {
  const bool allocated = connections_.erase(id) == 1;
  WEFT_CHECK(allocated, "a freed comm ID was allocated");
}

Connection* IdTable::Find(CommId id) const {
  const auto found = connections_.find(id);
  return found == connections_.end() ? nullptr : found->second;
}

std::vector<Connection*> IdTable::All() const {
  std::map<uint32_t, Connection*> by_counter;
  for (const auto& [id, connection] : connections_) by_counter[id.value() ^ operand_] = connection;
  std::vector<Connection*> all;
  all.reserve(by_counter.size());
  for (const auto& [counter, connection] : by_counter) all.push_back(connection);
  return all;
}

bool ListenerTable::Insert(const ServiceRange& range, Connection& listener) {
  if (Overlaps(range)) return false;
  listeners_[range.mask][range.service.value() & range.mask] = &listener;
  return true;
}

void ListenerTable::Remove(const ServiceRange& range) {
  auto& services = listeners_[range.mask];
  const bool present = services.erase(range.service.value() & range.mask) == 1;
  WEFT_CHECK(present, "a removed listener was in the table");
  if (services.empty()) listeners_.erase(range.mask);
}

Connection* ListenerTable::Find(ServiceId service) const {
  for (const auto& [mask, services] : listeners_) {
    const auto found = services.find(service.value() & mask);
    if (found != services.end()) return found->second;
  }
  return nullptr;
}

size_t ListenerTable::size() const {
  size_t count = 0;
  for (const auto& [mask, services] : listeners_) count += services.size();
  return count;
}

// Two ranges overlap if they agree in the bits that both of them fix.
bool ListenerTable::Overlaps(const ServiceRange& range) const {
  return std::ranges::any_of(listeners_, [&](const auto& group) {
    const uint64_t common = group.first & range.mask;
    const uint64_t wanted = range.service.value() & common;
    if (common == group.first) return group.second.contains(wanted);
    return std::ranges::any_of(group.second,
                               [&](const auto& entry) { return (entry.first & common) == wanted; });
  });
}

Connection* PeerTable::Find(const PeerKey& key) const {
  const auto found = peers_.find(key);
  return found == peers_.end() ? nullptr : found->second;
}

void PeerTable::Insert(const PeerKey& key, Connection& connection) {
  const bool added = peers_.try_emplace(key, &connection).second;
  WEFT_CHECK(added, "an inserted peer was not in the table");
}

void PeerTable::Remove(const PeerKey& key) {
  const bool present = peers_.erase(key) == 1;
  WEFT_CHECK(present, "a removed peer was in the table");
}

void RemoteTable::Insert(const RemoteKeys& keys, CommId local_id) {
  const bool new_id =
      by_comm_id_.try_emplace({keys.ca_guid, keys.comm_id}, Holder{local_id, keys.qpn}).second;
  const bool new_qpn = by_qpn_.try_emplace({keys.ca_guid, keys.qpn}, local_id).second;
  WEFT_CHECK(new_id && new_qpn, "an inserted remote endpoint was not in the table");
}

void RemoteTable::Remove(const RemoteKeys& keys, CommId local_id) {
  const bool present = FindQpn(keys.ca_guid, keys.qpn) == local_id &&
                       by_comm_id_.erase({keys.ca_guid, keys.comm_id}) == 1;
  WEFT_CHECK(present, "a removed remote endpoint was in the table");
  by_qpn_.erase({keys.ca_guid, keys.qpn});
}

std::optional<RemoteTable::Holder> RemoteTable::FindCommId(Guid ca_guid, CommId comm_id) const {
  const auto found = by_comm_id_.find({ca_guid, comm_id});
  if (found == by_comm_id_.end()) return std::nullopt;
  return found->second;
}

std::optional<CommId> RemoteTable::FindQpn(Guid ca_guid, Qpn qpn) const {
  const auto found = by_qpn_.find({ca_guid, qpn});
  if (found == by_qpn_.end()) return std::nullopt;
  return found->second;
}

}  // namespace weft::cm
