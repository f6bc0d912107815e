#include "scenarios/invariants/internals/sweep_retries.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scenarios/invariants/outside/subnet.h"

namespace weft::scenarios {
namespace {

constexpr std::array<Duration, 3> kWaitsForRetry = {std::chrono::milliseconds(100),
                                                    std::chrono::milliseconds(400),
                                                    std::chrono::milliseconds(1600)};

}  // namespace

void SweepRetries::OnEvent(const mad::Event& event) {
  const auto* change = std::get_if<mad::StateChanged>(&event.body);
  if (change == nullptr) return;
  if (change->subject == mad::Subject::kNode) {
    for (auto& [port, sweeps] : sweeps_) {
      if (port.node == event.node) sweeps.end.reset();
    }
  }
  if (change->subject != mad::Subject::kSweep) return;
  const fabric::PortRef port{event.node, static_cast<PortNumber>(change->number)};
  if (change->to == "DISCOVER" || change->to == "LIGHT") {
    OnStart(event, port, change->trigger);
    if (change->to == "DISCOVER") sweeps_[port].start = event.time;
  } else if (change->to == "IDLE" && change->from != "LIGHT") {
    sweeps_[port].end = event.time;
  }
}

void SweepRetries::OnStart(const mad::Event& event, fabric::PortRef port, absl::string_view cause) {
  Sweeps& sweeps = sweeps_[port];
  const std::optional<Time> end = std::exchange(sweeps.end, std::nullopt);
  const bool is_retry = cause == "retry";
  const size_t retries = sweeps.retries;
  sweeps.retries = is_retry ? retries + 1 : cause == "sweep timer" ? retries : 0;
  const auto ours = sms_.all().find(port);
  const SmRecord* record = evidence_.sms.Find(port);
  if (!end || ours == sms_.all().end() || record == nullptr || !record->orders) return;
  const sm::Summary summary = ours->second->summary();
  if (record->is(mad::SmState::kMaster)) {
    JudgeFaults(event, port, sweeps.start, !summary.subnet_up && !summary.holds_back);
  }
  const bool may_retry = retries < kWaitsForRetry.size();
  if (is_retry) {
    const Duration wait = event.time - *end;
    repeats_.Judge(
        may_retry && wait == std::min(kWaitsForRetry[retries], record->orders->sweep_interval),
        event,
        absl::StrCat("retry ", retries + 1, " of a sweep comes after ", FormatDuration(wait)));
  } else if (cause == "sweep timer" && may_retry) {
    // Trying again does not bring a node nearer that no directed route reaches.
    const bool may_be_too_far = evidence_.fabric().topology().switch_count() >= mad::kMaxHops;
    repeats_.Judge(summary.subnet_up || summary.holds_back, event,
                   "a sweep that met a fault is not repeated before the interval", may_be_too_far);
  }
}

void SweepRetries::JudgeFaults(const mad::Event& event, fabric::PortRef port, Time start,
                               bool has_faults) {
  if (!has_faults) return faults_.Pass();
  const fabric::Fabric& fabric = evidence_.fabric();
  const auto has_small_table = [&](fabric::PortRef end) {
    return fabric.capabilities(end.node).linear_entries < fabric::NodeCapabilities().linear_entries;
  };
  const Part part = PartAround(fabric, port);
  const bool has_cause = troubles_.last_fault() || troubles_.last_link_change() >= start ||
                         sweeps_.size() > 1 || fabric.sm_claims().size() > 1 || part.is_void() ||
                         fabric.topology().switch_count() >= mad::kMaxHops ||
                         HasDuplicateGuids(fabric, part) ||
                         std::ranges::any_of(part.end_ports, has_small_table);
  if (has_cause) return faults_.Pass();
  faults_.Break(event, absl::StrCat("the last sweep met a fault on a sound fabric: ",
                                    sms_.all().at(port)->summary().problem));
}

}  // namespace weft::scenarios
