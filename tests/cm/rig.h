// A ConnectionManager with two ports, and the test in the place of its peer.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cm/connection_manager.h"
#include "mad/wire/cm_messages.h"
#include "tests/support/fake_env.h"
#include "tests/support/fake_transport.h"

namespace weft::cm {

inline constexpr Lid kOurLid{2};
inline constexpr Lid kOurSecondLid{12};
inline constexpr Lid kPeerLid{3};
inline constexpr Qpn kOurQpn{0x40};
inline constexpr Qpn kPeerQpn{0x77};
inline constexpr CommId kPeerId{0x01020304};
inline constexpr Guid kPeerGuid{0x3000};
inline constexpr Tid kPeerTid{0x1122334455667788};
inline constexpr ServiceId kService{0x51};

// Between two ports of test::ActivePort, with a packet lifetime of 18.
mad::PathRecord PathBetween(Lid from, Lid to);

// Every state that an ID can be in, as "STATE" or "ESTABLISHED/LAP_STATE".
const std::vector<std::string>& AllStages();

class Rig : public Id::Observer {
 public:
  Rig();

  // Takes `id` to a stage, and forgets the MADs and events on the way. No listener is left.
  void Reach(const std::string& wanted);
  std::string stage() const;

  // A well-formed message from the peer to `id`.
  mad::Mad FromPeer(Message message) const;
  void Deliver(const mad::Mad& mad, Lid from = kPeerLid) { port.Deliver(mad, {.lid = from}); }
  // The call of that name on `id`, with good arguments.
  absl::Status Call(const std::string& name, mad::ByteSpan private_data = {});

  // What was sent since the last time: "REJ10 DREQ". A number is a reason or a status.
  std::string TakeSent();

  // Destroys every ID, lets the timers run out, and returns what the manager still holds.
  Census Drain();

  void OnEvent(Id& subject, IdEvent& event) override;

  test::FakeEnv env;
  test::FakeTransport port{env, test::ActivePort(kOurLid)};
  test::FakeTransport second_port{env, test::ActivePort(kOurSecondLid)};
  std::unique_ptr<ConnectionManager> manager;
  std::unique_ptr<Id> id;
  std::vector<std::unique_ptr<Id>> others;  // Requests, and whatever else a test keeps.
  std::vector<IdEvent::Kind> events;

 private:
  void Step(const std::string& step);
};

}  // namespace weft::cm
