#include "scenarios/explore/draft.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"
#include "scenarios/language/syntax.h"

namespace weft::scenarios {

Draft::Draft(const fabric::Topology& topology, uint64_t seed)
    : random_(seed, "draft"), is_small_(topology.nodes().size() <= 40) {
  const fabric::NodeNames names(topology);
  std::vector<fabric::PortRef> host_ports;
  for (const fabric::PortRef end : topology.EndPorts()) {
    const fabric::NodeSpec& node = topology.node(end.node);
    if (!node.is_switch()) {
      if (end == topology.DefaultPort(end.node)) host_ports.push_back(end);
      continue;
    }
    switches_.push_back(QuotedIfNeeded(names[end.node]));
    for (int number = 1; number <= node.port_count(); ++number) {
      const fabric::PortRef port{end.node, static_cast<PortNumber>(number)};
      const std::optional<fabric::PortRef>& peer = topology.port(port).peer;
      if (peer && port <= *peer && topology.node(peer->node).is_switch())
        cables_.push_back(names.PortName(port));
    }
  }
  for (uint64_t wanted = random_.Between(2, 4); wanted > 0 && !host_ports.empty(); --wanted) {
    std::swap(host_ports[random_.Below(host_ports.size())], host_ports.back());
    hosts_.push_back(QuotedIfNeeded(names[host_ports.back().node]));
    cables_.push_back(names.PortName(host_ports.back()));
    port_guids_.push_back(topology.port(host_ports.back()).guid);
    const fabric::NodeSpec& host = topology.node(host_ports.back().node);
    hosts_have_two_ports_ &= host.port_count() >= 2 && host.ports[2].peer;
    host_ports.pop_back();
  }
}

Duration Draft::AnyTime() {
  constexpr uint64_t kScales = 9;  // 100 ns to 10 s.
  Duration duration(100 * random_.Between(1, 9));
  for (uint64_t scale = random_.Below(kScales); scale > 0; --scale) duration *= 10;
  return duration;
}

const std::string& Draft::AnySmHost() {
  return !sm_hosts_.empty() && random_.Chance(7, 8) ? OneOf(sm_hosts_) : AnyHost();
}

const std::string& Draft::AnyNode() {
  return !switches_.empty() && random_.Chance(1, 2) ? OneOf(switches_) : AnyHost();
}

void Draft::Add(std::initializer_list<std::string> pieces) {
  lines_.push_back(absl::StrJoin(pieces, ""));
}

absl::StatusOr<Plan> Draft::Finish(const std::string& file, const Plan& same_fabric) const {
  proto::Scenario scenario;
  for (const std::string& line : lines_) {
    WEFT_ASSIGN_OR_RETURN(*scenario.add_statements(), ParseStatement(line));
  }
  return Plan::CheckWhatIsValid(std::move(scenario), file, &same_fabric);
}

void Repertoire::Offer(uint64_t percent, const std::function<void()>& add_line) {
  if (random_.Chance(percent, 100))
    choices_.insert(choices_.end(), random_.Between(1, 4), add_line);
}

void Repertoire::AddOne() {
  if (!choices_.empty()) choices_[random_.Below(choices_.size())]();
}

}  // namespace weft::scenarios
