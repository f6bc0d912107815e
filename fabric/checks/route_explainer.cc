#include "fabric/checks/route_explainer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "mad/support/text.h"

namespace weft::fabric {

std::string RouteExplainer::Loss(PortRef source, PortRef destination, Lid lid) {
  const std::string pair = absl::StrCat(Name(source), " cannot reach ", Name(destination));
  for (const PortRef end : {source, destination}) {
    if (!IsUnicast(topology_.port(end).lid)) {
      return absl::StrCat(pair, ": ", Name(end), " has no LID");
    }
  }
  return absl::StrCat(pair, " (LID ", lid.value(), "): ", WhereItEnds(source, lid));
}

std::string RouteExplainer::WhereItEnds(PortRef source, Lid lid) {
  std::vector<PortRef> path;
  PortRef out = source;
  while (true) {
    const std::optional<PortRef> in = out.port == 0 ? out : topology_.port(out).peer;
    if (!in) {
      return absl::StrCat(
          "it leaves by ", Name(out),
          inactive_ports_.contains(out) ? ", whose link is not Active" : ", which has no link");
    }
    const NodeSpec& node = topology_.node(in->node);
    if (!node.is_switch()) return absl::StrCat(Name(out), " delivers it to ", Name(*in));
    out = {in->node, tables_.OutputPort(in->node, lid)};
    const std::string name = QuotedIfNeeded(names()[in->node]);
    if (out.port == kNoRoute) return absl::StrCat(name, " has no route for it");
    if (out.port == 0) return absl::StrCat(name, " takes it for its own");
    if (out.port > node.port_count()) {
      return absl::StrCat(name, " sends it to port ", out.port, ", which it does not have");
    }
    if (const auto again = std::ranges::find(path, out); again != path.end()) {
      return absl::StrCat("it circles: ", Cycle({again, path.end()}));
    }
    path.push_back(out);
  }
}

std::string RouteExplainer::Cycle(const std::vector<PortRef>& ports) {
  std::string text;
  for (const PortRef port : ports) absl::StrAppend(&text, Name(port), " > ");
  return text + Name(ports.front());
}

std::string RouteExplainer::Name(PortRef port) { return names().PortName(port); }

const NodeNames& RouteExplainer::names() { return names_ ? *names_ : names_.emplace(topology_); }

}  // namespace weft::fabric
