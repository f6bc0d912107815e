#include "sm/write/qos_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "sm/plan/port_settings.h"
#include "sm/plan/qos_tables.h"

namespace weft::sm {
namespace {

using mad::kPortInfo;

constexpr uint32_t kAllInputPorts = 1U << 17;
constexpr size_t kMostArbitrationEntries = 64;

std::vector<PortRef> PortsWithLanes(const SweepContext& context, PortStage stage) {
  const Subnet& subnet = context.subnet;
  if (!context.options.qos.enabled && subnet.lanes() <= 1) return {};
  std::vector<PortRef> ports = SelectPorts(subnet, stage);
  std::erase_if(ports, [&](PortRef ref) {
    return ref.port == 0 && !subnet.node(ref.node).switch_info.Get(mad::kSwitchInfo.enhanced_port0);
  });
  return ports;
}

class QosWriter final : public PortJob {
 public:
  QosWriter(const SweepContext& context, PortStage stage)
      : PortJob(context, PortsWithLanes(context, stage)) {}

 private:
  // One port's progress, which passes from each SMP's handler to the next.
  struct Update {
    PortRef ref;
    std::optional<mad::SlToVlTable> map;
    std::vector<uint8_t> low;
    std::vector<uint8_t> high;
    std::vector<uint32_t> map_modifiers;  // Of the Sets that are still to be sent.
    std::vector<std::pair<uint32_t, mad::VlArbitrationTable>> arbitration_blocks;
  };

  void Visit(PortRef ref) override {
    const Port& port = subnet().port(ref);
    const QosProfile profile = ProfileOf(subnet(), ref, context().options);
    const mad::PortInfo info = WantedPortInfo(subnet(), ref, context().options);
    const int vls = DataVlsOf(info.Get(kPortInfo.operational_vls));
    const auto arbitration = [&](const auto& weights, const auto& capacity) {
      // A port with one VL has nothing to arbitrate, and no table.
      if (weights.empty() || info.Get(kPortInfo.vl_cap) <= 1) return std::vector<uint8_t>();
      return MakeArbitrationTable(weights, vls,
                                  std::min<size_t>(info.Get(capacity), kMostArbitrationEntries));
    };
    auto update = std::make_shared<Update>(
        Update{.ref = ref,
               .low = arbitration(profile.low_priority, kPortInfo.vl_arbitration_low_cap),
               .high = arbitration(profile.high_priority, kPortInfo.vl_arbitration_high_cap)});
    if (HasMap(ref)) update->map = MakeSlToVlTable(profile, vls, subnet().lanes());
    if (update->map != port.sl_to_vl) update->map_modifiers = MapModifiersOf(ref);
    if (update->low != port.vl_arbitration_low) AddBlocks(update->low, 1, *update);
    if (update->high != port.vl_arbitration_high) AddBlocks(update->high, 3, *update);
    SendNext(update);
  }

  bool HasMap(PortRef ref) const {
    const mad::PortInfo& of_node = subnet().port(subnet().EndPortOf(ref)).info;
    if ((of_node.Get(kPortInfo.capability_mask) & mad::kIsSlMappingSupported) != 0) return true;
    // Routes that need several lanes cannot do without, so a switch is asked all the same.
    return !subnet().IsEndPort(ref) && subnet().lanes() > 1 &&
           subnet().port(ref).info.Get(kPortInfo.vl_cap) > 1;
  }

  // A switch has a table for each pair of ports, and may let one Set stand for all inputs.
  std::vector<uint32_t> MapModifiersOf(PortRef ref) const {
    const Node& node = subnet().node(ref.node);
    if (!node.is_switch()) return {0};
    if (context().options.qos.use_optimized_sl_to_vl &&
        (node.switch_info.Get(mad::kSwitchInfo.optimized_sl_to_vl_mapping_programming) & 1) != 0) {
      return {kAllInputPorts | ref.port};
    }
    std::vector<uint32_t> modifiers;
    for (uint32_t input = 0; input <= node.port_count(); ++input) {
      modifiers.push_back(input << 8 | ref.port);
    }
    return modifiers;
  }

  void AddBlocks(absl::Span<const uint8_t> table, uint32_t number, Update& update) const {
    // An adapter serves the tables of the port that it is asked through.
    const PortNumber port = subnet().IsEndPort(update.ref) ? 0 : update.ref.port;
    constexpr size_t kSize = mad::VlArbitrationTable::kSize;
    for (size_t start = 0; start < table.size(); start += kSize) {
      mad::VlArbitrationTable block;
      std::ranges::copy(table.subspan(start, kSize), block.bytes.begin());
      update.arbitration_blocks.emplace_back(number++ << 16 | port, block);
    }
  }

  void SendNext(const std::shared_ptr<Update>& update) {
    if (!update->map_modifiers.empty()) {
      const uint32_t modifier = update->map_modifiers.back();
      update->map_modifiers.pop_back();
      const Options& options = context().options;
      Send(update, "Set(SLtoVLMappingTable)", modifier, *update->map,
           (modifier & kAllInputPorts) != 0
               ? std::max(options.long_smp_timeout, options.smp_retry.timeout)
               : options.smp_retry.timeout);
    } else if (!update->arbitration_blocks.empty()) {
      const auto [modifier, block] = update->arbitration_blocks.back();
      update->arbitration_blocks.pop_back();
      Send(update, "Set(VLArbitrationTable)", modifier, block, context().options.smp_retry.timeout);
    } else {
      Record(std::move(*update));
    }
  }

  template <typename Table>
  void Send(const std::shared_ptr<Update>& update, absl::string_view action, uint32_t modifier,
            const Table& table, Duration timeout) {
    context().smps.Set(subnet().PathTo(update->ref), modifier, table, timeout,
                       [this, update, action](const auto& echo) {
                         if (echo.ok()) return SendNext(update);
                         Record({update->ref});
                         // On one VL, routes that count on several could deadlock.
                         if (subnet().lanes() > 1) subnet().port(update->ref).hold_in_armed = true;
                         context().Fail(update->ref, action, echo.status());
                       });
  }

  void Record(Update written) {
    Port& port = subnet().port(written.ref);
    port.sl_to_vl = written.map;
    port.vl_arbitration_low = std::move(written.low);
    port.vl_arbitration_high = std::move(written.high);
  }
};

}  // namespace

std::unique_ptr<Job> MakeQosWriter(const SweepContext& context, PortStage stage) {
  return std::make_unique<QosWriter>(context, stage);
}

}  // namespace weft::sm
