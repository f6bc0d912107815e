#include "scenarios/invariants/outside/sm/takeover_watch.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace weft::scenarios::reference {
namespace {

using fabric::PortRef;
using mad::kPortInfo;

// A sweep that loses no SMP takes less, from its first read to its first Set.
constexpr Duration kLongestCheck = std::chrono::seconds(1);

bool HasHadAnSm(const fabric::Port& end) { return end.info.Get(kPortInfo.master_sm_lid) != Lid(); }

std::string UnnamedKeyOf(const fabric::Port& port, const SubnetOrders& orders) {
  for (const PKey key : port.p_keys()) {
    const uint16_t number = PartitionOf(key);
    const bool would_be_raised = number == PartitionOf(kDefaultPKey) &&
                                 !orders.has_partition_rules &&
                                 std::ranges::count(port.p_keys(), kDefaultPKey) == 0;
    const bool is_named =
        std::ranges::count(orders.settings.partitions, number, &PartitionOrders::number) > 0;
    if (number != 0 && (!is_named || would_be_raised)) {
      return absl::StrFormat("the P_Key %#06x", key.value());
    }
  }
  return "";
}

std::string UnnamedSettingOf(const fabric::Fabric& fabric, PortRef end,
                             const SubnetOrders& orders) {
  const fabric::Port& port = fabric.port(end);
  if (!HasHadAnSm(port)) {
    // The switch port in front of an adapter that has rebooted still has that one's keys.
    const fabric::Port* front = port.peer ? &fabric.port(*port.peer) : nullptr;
    const bool is_enforced =
        front != nullptr && (front->info.Get(kPortInfo.partition_enforcement_inbound) ||
                             front->info.Get(kPortInfo.partition_enforcement_outbound));
    return is_enforced ? UnnamedKeyOf(*front, orders) : "";
  }
  const Settings& settings = orders.settings;
  const uint64_t prefix = port.info.Get(kPortInfo.gid_prefix);
  if (prefix != 0 && prefix != kDefaultGidPrefix && prefix != settings.gid_prefix) {
    return "another prefix";
  }
  const int lmc = port.info.Get(kPortInfo.lmc);
  const int ordered = end.port != 0 || settings.lmc_on_enhanced_port0 ? settings.lmc : 0;
  return lmc != 0 && lmc != ordered ? "another LMC" : UnnamedKeyOf(port, orders);
}

// Returns the first setting in `part` that `orders` do not name, or "".
std::string UnnamedSettingIn(const Evidence& evidence, const Part& part,
                             const SubnetOrders& orders) {
  for (const PortRef end : part.end_ports) {
    const std::string setting = UnnamedSettingOf(evidence.fabric(), end, orders);
    if (!setting.empty()) return absl::StrCat(evidence.NameOf(end), " has ", setting);
  }
  return "";
}

}  // namespace

const SubnetOrders* TakeoverWatch::CarefulOrdersAt(PortRef port) const {
  const SubnetWatch::Sm* sm = watch_.Find(port);
  const bool is_careful = sm != nullptr && sm->has_first_orders && !sm->orders->may_reconfigure;
  return is_careful ? sm->orders.get() : nullptr;
}

bool TakeoverWatch::MayHaveBeenMisled(PortRef port, const Part& part, Time now) const {
  const SubnetOrders& orders = *watch_.Find(port)->orders;
  const auto is_recent = [&](std::optional<Time> time) {
    return time >=
           std::max(now - kLongestCheck - 4 * orders.smp_patience(), watch_.Find(port)->started);
  };
  const auto is_other_writer = [&](const auto& set) {
    return set.first != port && is_recent(set.second);
  };
  const auto hides_itself = [&](PortRef end) {
    const mad::PortInfo& info = evidence_.fabric().port(end).info;
    return info.Get(kPortInfo.m_key_protect_bits) >= 2 &&
           info.Get(kPortInfo.m_key) != orders.settings.m_key;
  };
  return is_recent(watch_.last_loss()) || is_recent(last_change_) ||
         std::ranges::any_of(last_sets_, is_other_writer) ||
         std::ranges::any_of(part.end_ports, hides_itself);
}

void TakeoverWatch::OnEvent(const mad::Event& event) {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) {
    if (sent->mad.is_smp() && sent->mad.method() == mad::Method::kSet &&
        sent->mad.attribute_id() != mad::SmInfo::kId) {
      last_sets_[{event.node, sent->port}] = event.time;
    }
    return;
  }
  const auto* change = std::get_if<mad::StateChanged>(&event.body);
  if (change == nullptr) return;
  if (change->subject != mad::Subject::kSm) {
    last_change_ = event.time;
    return;
  }
  // Only a standby can be disabled from outside.
  if (change->to != "NOT_ACTIVE" || change->from == "STANDBY") return;
  const PortRef port{event.node, static_cast<PortNumber>(change->number)};
  const SubnetOrders* orders = CarefulOrdersAt(port);
  if (orders == nullptr) return;
  const Part part = PartAround(evidence_.fabric(), port);
  holds_back_.Judge(!UnnamedSettingIn(evidence_, part, *orders).empty(), event,
                    "an SM holds back, although its options name all that the subnet holds",
                    MayHaveBeenMisled(port, part, event.time));
}

void TakeoverWatch::OnSet(const mad::Event& event, const mad::MadSent& sent, uint64_t term) {
  const PortRef port{event.node, sent.port};
  const SubnetOrders* orders = CarefulOrdersAt(port);
  if (orders == nullptr || sent.mad.attribute_id() == mad::SmInfo::kId ||
      std::exchange(judged_terms_[port], term) == term) {
    return;
  }
  const Part part = PartAround(evidence_.fabric(), port);
  const std::string unnamed = UnnamedSettingIn(evidence_, part, *orders);
  spares_.Judge(unnamed.empty(), event,
                absl::StrCat("an SM that may not reconfigure writes, although ", unnamed),
                MayHaveBeenMisled(port, part, event.time));
}

}  // namespace weft::scenarios::reference
