#include "tests/sm/testbed.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fabric/checks/route_check.h"
#include "fabric/topology/load.h"

namespace weft::sm {

Testbed::Testbed(fabric::Topology topology, uint64_t seed)
    : fabric_(queue_, std::move(topology), seed), names_(fabric_.topology()) {
  fabric_.AddSink(*this);
}

Testbed::Testbed(absl::string_view generator, uint64_t seed)
    : Testbed(fabric::LoadFabric(generator).value(), seed) {}

const fabric::Port& Testbed::PortOf(absl::string_view node) const {
  return fabric_.port(fabric_.topology().DefaultPort(Id(node)));
}

hca_model::Host& Testbed::HostOf(absl::string_view node) {
  std::unique_ptr<hca_model::Host>& host = hosts_[Id(node)];
  if (host == nullptr) host = std::make_unique<hca_model::Host>(fabric_, Id(node));
  return *host;
}

SubnetManager& Testbed::Start(absl::string_view node, const Options& options) {
  hca_model::Host& host = HostOf(node);
  mad::Transport& transport = host.transport(fabric_.topology().DefaultPort(Id(node)).port);
  return *(sms_[Id(node)] = SubnetManager::Create(host.env(), transport, options).value());
}

void Testbed::Reboot(absl::string_view node) {
  fabric_.PowerOff(Id(node));
  fabric_.PowerOn(Id(node));
}

fabric::Fault Testbed::FaultOn(absl::string_view type) {
  return {.match = {.type = mad::MadType::Parse(type).value()}};
}

fabric::Fault Testbed::Lie(absl::string_view type, absl::string_view field, uint64_t value) {
  fabric::Fault fault = FaultOn(type);
  fault.kind = fabric::Fault::Kind::kRewritten;
  fault.rewrites.push_back({fault.match.type.FindField(field).value(), value});
  return fault;
}

testing::AssertionResult Testbed::IsUp(absl::string_view master, absl::string_view except) const {
  const fabric::Topology now = fabric_.Snapshot();
  std::vector<fabric::PortRef> ports = now.EndPorts();
  std::erase_if(ports, [&](fabric::PortRef ref) {
    return !fabric_.powered(ref.node) || names_[ref.node] == except;
  });
  for (const fabric::PortRef ref : ports) {
    if (fabric_.port(ref).sm_lid() != PortOf(master).lid()) {
      return testing::AssertionFailure() << names_.PortName(ref) << " has another SM\n" << log_;
    }
    for (PortNumber number = 1; number <= now.node(ref.node).port_count(); ++number) {
      const fabric::Port& port = fabric_.port({ref.node, number});
      if (!port.link_up() || names_[port.peer->node] == except) continue;
      if (port.state() != mad::PortState::kActive) {
        return testing::AssertionFailure()
               << names_.PortName({ref.node, number}) << " is not Active\n"
               << log_;
      }
    }
  }
  const fabric::RouteReport report =
      fabric::CheckRoutes(now, fabric_.forwarding_tables(), {.end_ports = ports});
  if (report.all_reachable()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << absl::StrJoin(report.host_pairs.examples, "\n") << "\n"
                                     << absl::StrJoin(report.switch_pairs.examples, "\n") << "\n"
                                     << log_;
}

size_t Testbed::CountSent(absl::string_view type, absl::string_view field, uint64_t value) const {
  const mad::MadType wanted = mad::MadType::Parse(type).value();
  std::optional<mad::FieldValue> condition;
  if (!field.empty()) condition = {wanted.FindField(field).value(), value};
  return std::ranges::count_if(sent_, [&](const mad::Mad& sent) {
    return wanted.Includes(sent) && (!condition || condition->HoldsIn(sent));
  });
}

void Testbed::ClearHistory() {
  sent_.clear();
  log_.clear();
}

void Testbed::OnEvent(const mad::Event& event) {
  if (const auto* sent = std::get_if<mad::MadSent>(&event.body)) sent_.push_back(sent->mad);
  const auto* line = std::get_if<mad::Logged>(&event.body);
  if (line != nullptr && line->severity != mad::Severity::kDebug) {
    absl::StrAppend(&log_, FormatTime(event.time), " ", line->text, "\n");
  }
}

}  // namespace weft::sm
