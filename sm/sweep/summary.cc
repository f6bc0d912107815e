#include "sm/sweep/summary.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sm/smp/fault_log.h"
#include "sm/subnet.h"

namespace weft::sm {
namespace {

std::string FormatSize(const Summary& of) {
  return absl::StrFormat("%d switches, %d hosts, %d links", of.switches, of.hosts, of.links);
}

}  // namespace

Summary CountNodes(const Subnet& subnet) {
  Summary summary;
  for (NodeIndex index = 0; index < subnet.nodes().size(); ++index) {
    const Node& node = subnet.node(index);
    if (std::ranges::none_of(node.ports, &Port::known)) continue;
    if (node.is_switch()) ++summary.switches;
    if (node.info.Get(mad::kNodeInfo.node_type) == mad::NodeType::kCa) ++summary.hosts;
    for (PortNumber number = 1; number <= node.port_count(); ++number) {
      const Port& port = node.ports[number];
      if (port.peer >= PortRef{index, number}) ++summary.links;
      if (port.known && !port.peer && port.state() != mad::PortState::kDown) ++summary.unreached;
    }
  }
  return summary;
}

void LogNews(mad::Env& env, const Summary& before, const Summary& now, bool is_dry_run) {
  if (now.objections != before.objections) {
    for (const std::string& line : now.objections) {
      env.Log(mad::Severity::kWarning, kLogComponent, line);
    }
  }
  const std::string size = FormatSize(now);
  if (size == FormatSize(before) && now.problem == before.problem) return;
  if (!now.objections.empty() && !is_dry_run) return;
  if (!now.problem.empty()) {
    env.Log(mad::Severity::kWarning, kLogComponent,
            absl::StrCat("subnet incomplete: ", size, "; ", now.problem));
  } else if (now.subnet_up || is_dry_run) {
    env.Log(mad::Severity::kInfo, kLogComponent,
            absl::StrCat(is_dry_run ? "dry run: " : "subnet up: ", size, ", routed by ",
                         now.routing, now.routing_reason.empty() ? "" : ": ", now.routing_reason));
  }
}

}  // namespace weft::sm
