// The CM's look-up tables. They own nothing, and each checks that what it removes was there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "mad/ids.h"

namespace weft::cm {

class Connection;

// Local comm IDs: a cyclic counter XORed with a number drawn at start, so that a CM that restarts
// does not repeat the IDs that its peers still hold.
class IdTable {
 public:
  explicit IdTable(uint32_t operand) : operand_(operand) {}

  // Never zero, and never one that is `reserved`.
  CommId Allocate(Connection& connection, absl::FunctionRef<bool(CommId)> reserved);
  void Free(CommId id);

  Connection* Find(CommId id) const;
  // In the counter's order, which no seed changes.
  std::vector<Connection*> All() const;
  size_t size() const { return connections_.size(); }

 private:
  uint32_t operand_;
  uint32_t counter_ = 0;
  absl::flat_hash_map<CommId, Connection*> connections_;
};

// The service IDs that equal `service` in the bits of `mask`.
struct ServiceRange {
  ServiceId service;
  uint64_t mask = 0;
};

class ListenerTable {
 public:
  // False if the range overlaps one that is there.
  bool Insert(const ServiceRange& range, Connection& listener);
  void Remove(const ServiceRange& range);

  Connection* Find(ServiceId service) const;
  size_t size() const;

 private:
  bool Overlaps(const ServiceRange& range) const;

  // By mask, of which there are few, and then by masked service ID.
  std::map<uint64_t, std::map<uint64_t, Connection*>> listeners_;
};

// A service, and the far port that is expected to ask for it.
using PeerKey = std::pair<ServiceId, Gid>;

// The IDs whose peer-to-peer REQ has had no answer.
class PeerTable {
 public:
  Connection* Find(const PeerKey& key) const;
  // The key may not be held.
  void Insert(const PeerKey& key, Connection& connection);
  void Remove(const PeerKey& key);
  size_t size() const { return peers_.size(); }

 private:
  absl::flat_hash_map<PeerKey, Connection*> peers_;
};

// The far end of a connection, as its REQ or REP named it.
struct RemoteKeys {
  Guid ca_guid;
  CommId comm_id;
  Qpn qpn;
};

// Tells a repeated message from a stale one, by which of our IDs holds the peer's identifiers.
class RemoteTable {
 public:
  struct Holder {
    CommId local_id;
    Qpn remote_qpn;
  };

  // Neither key may be held.
  void Insert(const RemoteKeys& keys, CommId local_id);
  void Remove(const RemoteKeys& keys, CommId local_id);

  std::optional<Holder> FindCommId(Guid ca_guid, CommId comm_id) const;
  std::optional<CommId> FindQpn(Guid ca_guid, Qpn qpn) const;
  size_t size() const { return by_comm_id_.size() + by_qpn_.size(); }

 private:
  absl::flat_hash_map<std::pair<Guid, CommId>, Holder> by_comm_id_;
  absl::flat_hash_map<std::pair<Guid, Qpn>, CommId> by_qpn_;
};

}  // namespace weft::cm
