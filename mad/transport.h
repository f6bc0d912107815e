// One port's MAD service, under the rules of Linux's umad on every backend:
//
// - Registering a class, version and method is exclusive.
// - A send transmits once. With a timeout it ends in one response or one timeout, and its TID is
//   busy until then.
// - A response that matches no pending send is dropped, RMPP segments excepted.
// - The Transport owns the high 32 bits of the TID of everything but responses.
// - No callback runs inside a send.
//
// Retries and RMPP are in mad::Agent.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "mad/address.h"
#include "mad/ids.h"
#include "mad/support/handle.h"
#include "mad/support/time.h"
#include "mad/wire/mad.h"
#include "mad/wire/smp_attributes.h"

namespace weft::mad {

struct PortStatus {
  Guid node_guid;
  Guid port_guid;
  PortNumber number = 0;
  PortState state = PortState::kDown;
  Lid lid;
  uint8_t lmc = 0;
  Lid sm_lid;
  uint8_t sm_sl = 0;
  uint8_t subnet_timeout = 0;
  bool is_ethernet = false;  // RoCE: no LIDs and no SA, and every address needs a GRH.
  std::vector<Gid> gids;     // By index; an unused entry is zero.
  std::vector<PKey> p_keys;  // The same.
  // The port sends only what has a GRH, as a virtual function's may.
  bool requires_grh = false;

  std::optional<uint8_t> FindGid(const Gid& gid) const;
  // The entry for that partition; a full membership if there is one.
  std::optional<uint16_t> FindPKey(PKey key) const;

  friend bool operator==(const PortStatus&, const PortStatus&) = default;
};

enum class PortChange : uint8_t {
  kState,
  kLid,
  kSmLid,
  kGids,
  kPKeys,
  kClientReregister,
  kRemoved
};

struct Registration {
  MgmtClass mgmt_class{};
  uint8_t class_version = 0;
  // The unsolicited MADs to receive. Responses to our own sends need no entry.
  std::vector<Method> methods;
  uint32_t oui = 0;  // Of a vendor class.
};

// A callback may send, and may destroy the Channel that called it.
class Receiver {
 public:
  virtual ~Receiver() = default;

  virtual void OnMad(const Mad& mad, const Address& from) = 0;
  // No response came to the send with this TID, whose high half is the Transport's.
  virtual void OnTimeout(Tid tid) = 0;
};

// A registration. Destroying it forgets its pending sends, with no callback.
class Channel {
 public:
  virtual ~Channel() = default;

  // A zero `timeout` expects no response. ALREADY_EXISTS if the TID is busy, INVALID_ARGUMENT for
  // a directed route that cannot start here. Success does not mean that the MAD left the port.
  virtual absl::Status Send(const Mad& mad, const Address& to, Duration timeout) = 0;
};

// Must outlive its Channels and Handles.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual const PortStatus& port() const = 0;

  // ALREADY_EXISTS if someone holds one of the methods. `receiver` must outlive the Channel.
  virtual absl::StatusOr<std::unique_ptr<Channel>> Register(const Registration& registration,
                                                            Receiver& receiver) = 0;

  // `watcher` runs after port() shows the change.
  virtual Handle WatchPort(absl::AnyInvocable<void(PortChange)> watcher) = 0;

  // Sets IsSM in the port's capability mask for as long as the Handle lives. ALREADY_EXISTS if
  // another SM holds it.
  virtual absl::StatusOr<Handle> ClaimIsSm() = 0;
};

}  // namespace weft::mad
