// The server's side of a virtual machine that has a node's adapter to itself. It serves the frames
// of driver/frames.h, with any bytes in them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hca_model/host.h"
#include "mad/umad/descriptor.h"
#include "programs/guest/frame_writer.h"
#include "programs/guest/guest_port.h"
#include "programs/guest/guest_qp.h"
#include "programs/guest/guest_regions.h"
#include "programs/kernel/site.h"

namespace weft::programs {

// It must be destroyed before its node loses power.
class Guest final : private hca_model::Driver {
 public:
  struct Machine {
    umad::Descriptor memory;  // See GuestMemory.
    umad::Descriptor frames;  // A stream socket.
    std::function<void(bool paused)> on_pause;
    // Runs when the stream has ended, or has broken the protocol. It must destroy the Guest.
    std::function<void(bool is_broken)> on_end;
  };

  // `site` and `pacer` must outlive it. Its errors complete "cannot be a guest: ".
  static absl::StatusOr<std::unique_ptr<Guest>> Start(Site& site, Pacer& pacer, NodeId node,
                                                      Machine machine);

  NodeId node() const { return adapter_.node(); }

 private:
  Guest(hca_model::Adapter& adapter, Pacer& pacer, Machine machine,
        std::shared_ptr<GuestMemory> memory);

  Verdict OnMad(PortNumber port, const mad::Mad& mad, const mad::Address& from) override {
    return ports_.at(port).OnMad(mad, from);
  }
  void OnPortChange(PortNumber port, mad::PortChange change) override {
    ports_.at(port).OnChange(change);
  }
  void OnPause(bool paused) override { machine_.on_pause(paused); }

  void Describe();
  void Read();
  void End(bool is_broken);
  // Each is false if the frame breaks the protocol.
  bool Serve(uint32_t kind, absl::string_view body);
  bool ServePort(uint32_t kind, absl::string_view body);
  bool CreateQp(const weft_new_qp& wanted);
  bool ServeQp(uint32_t kind, uint32_t handle, absl::string_view body);
  bool PostSend(absl::string_view body);
  bool PostReceive(absl::string_view body);
  void Reply(const absl::Status& status, uint32_t value = 0);

  hca_model::Adapter& adapter_;
  const Machine machine_;
  Handle cm_loan_;
  Handle diversion_;
  FrameWriter writer_;
  GuestRegions regions_;
  std::map<uint32_t, GuestPort> ports_;               // By number.
  std::map<uint32_t, std::unique_ptr<GuestQp>> qps_;  // By handle.
  std::string unread_;
  Handle watch_;
};

}  // namespace weft::programs
