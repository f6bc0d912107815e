// Sends a scenario's own MADs in a node's name, past the node's software.
#pragma once

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mad/match.h"
#include "scenarios/world/connection_managers.h"
#include "sim/random.h"

namespace weft::scenarios {

class Impersonator final : public mad::EventSink {
 public:
  struct Order {
    mad::Mad blank;
    std::vector<mad::FieldValue> fields;  // The rest get the defaults that suit the two ports.
    fabric::PortRef from;
    fabric::PortRef to;
    // Acknowledges the segments of an RMPP answer, as the asker's kernel would.
    bool acknowledge = true;
  };

  Impersonator(World& world, const ConnectionManagers& cms);

  absl::Status Send(const Order& order);

  void OnEvent(const mad::Event& event) override;

 private:
  void FillCmDefaults(const Order& order, mad::Mad& mad);

  World& world_;
  const ConnectionManagers& cms_;
  sim::Random random_;
  // The upper half of the QPN space, which adapters reach only after eight million QPs.
  uint32_t next_qpn_ = 0x800000;
  bool listening_ = false;
  std::set<std::pair<NodeId, Tid>> acknowledged_;
};

}  // namespace weft::scenarios
