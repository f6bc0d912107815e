// A port that a client has opened, with its agents: an open /dev/infiniband/umadN.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "mad/umad/descriptor.h"
#include "programs/kernel/site.h"
#include "programs/kernel/umad/umad_agent.h"

namespace weft::programs {

// Must be destroyed before its node loses power. Calls return a negative errno if they fail.
class OpenPort {
 public:
  // Its MADs go to `socket`. The node must be on, and `site` and `pacer` must outlive the port.
  OpenPort(Site& site, Pacer& pacer, fabric::PortRef ref, umad::Descriptor socket)
      : site_(site),
        ref_(ref),
        socket_(std::move(socket)),
        outbox_(site.fabric().queue(), pacer, socket_.get()) {}

  NodeId node() const { return ref_.node; }

  // Returns the agent's ID.
  int Register(const dropin::AgentSpec& spec);
  int Unregister(uint32_t id);
  // `bytes` are an ib_user_mad and its data.
  int Send(absl::string_view bytes);

 private:
  struct Slot {
    Handle cm_class;  // Outlasts the agent, whose registration the node's own CM needs back.
    std::unique_ptr<UmadAgent> agent;
  };

  Site& site_;
  const fabric::PortRef ref_;
  const umad::Descriptor socket_;
  MadOutbox outbox_;
  std::array<Slot, UMAD_CA_MAX_AGENTS> slots_;
};

}  // namespace weft::programs
