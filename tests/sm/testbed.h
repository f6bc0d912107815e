// SMs on a simulated fabric, judged by the model's true state.
#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fabric/fabric.h"
#include "hca_model/host.h"
#include "sm/subnet_manager.h"

namespace weft::sm {

class Testbed final : private mad::EventSink {
 public:
  explicit Testbed(fabric::Topology topology, uint64_t seed = 1);
  // From a generator, such as "star:hosts=3".
  explicit Testbed(absl::string_view generator, uint64_t seed = 1);

  fabric::Fabric& fabric() { return fabric_; }
  sim::EventQueue& queue() { return queue_; }
  NodeId Id(absl::string_view node) const { return names_.Find(node).value(); }
  const fabric::Port& PortOf(absl::string_view node) const;
  hca_model::Host& HostOf(absl::string_view node);

  SubnetManager& Start(absl::string_view node, const Options& options = {});
  void Kill(absl::string_view node) { sms_.erase(Id(node)); }
  // Of a node that runs no SM.
  void Reboot(absl::string_view node);
  void Run(Duration duration) { queue_.RunUntil(queue_.now() + duration); }

  // Drops the next MAD of `type`; the caller may change that before adding it.
  static fabric::Fault FaultOn(absl::string_view type);
  // Rewrites one field of the next MAD of `type`.
  static fabric::Fault Lie(absl::string_view type, absl::string_view field, uint64_t value);

  // Whether all live end ports but those of `except` are Active, know `master`, and reach each
  // other; which also shows that their LIDs are unique.
  testing::AssertionResult IsUp(absl::string_view master, absl::string_view except = "") const;

  // Since the start, or the last ClearHistory.
  size_t CountSent(absl::string_view type, absl::string_view field = "", uint64_t value = 0) const;
  const std::string& log() const { return log_; }
  void ClearHistory();

 private:
  void OnEvent(const mad::Event& event) override;

  sim::EventQueue queue_;
  fabric::Fabric fabric_;
  fabric::NodeNames names_;
  std::vector<mad::Mad> sent_;
  std::string log_;
  std::map<NodeId, std::unique_ptr<hca_model::Host>> hosts_;
  std::map<NodeId, std::unique_ptr<SubnetManager>> sms_;
};

}  // namespace weft::sm
