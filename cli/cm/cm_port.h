// A real port made ready for a CM, as `weft cm` and `weft run --backend umad` both need it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/hardware_session.h"
#include "mad/umad/peer_path.h"
#include "mad/verbs.h"

namespace weft::cli {

struct CmPortFlags {
  // Apart from `hardware`.
  bool is_default() const {
    return peer.empty() && local_ip.empty() && peer_ip.empty() && !gid_index && !no_verbs &&
           class_version == CmPortFlags().class_version;
  }

  HardwareFlags hardware;
  std::string peer;  // A LID, GID or IP address; empty for a listener.
  // For rdma_cm's header. By default the GIDs of the path, which on RoCE are right.
  std::string local_ip;
  std::string peer_ip;
  std::optional<uint8_t> gid_index;
  uint8_t class_version = mad::ClassVersion(mad::MgmtClass::kCm);
  bool no_verbs = false;
};

struct CmPort {
  // Checks the flags before it touches a device.
  static absl::StatusOr<CmPort> Open(const CmPortFlags& flags, const RecordingFlags& recording);

  // Sets `path`, and the IP addresses that the flags left open. On InfiniBand it asks the SA.
  // There must be a peer.
  absl::Status FindPath(std::optional<ServiceId> service);

  std::optional<umad::PeerAddress> peer;
  std::optional<uint8_t> gid_index;
  std::unique_ptr<HardwareSession> session;
  std::unique_ptr<mad::Verbs> verbs;
  uint8_t roce_mtu = IBV_MTU_1024;  // What plain Ethernet frames hold.
  mad::PathRecord path;
  Gid local_ip;
  Gid peer_ip;
};

}  // namespace weft::cli
