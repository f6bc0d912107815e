#include "mad/umad/port_choice.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/text.h"

namespace weft::umad {
namespace {

using mad::PortState;

// Why `port` cannot serve, and what to do about it; empty if it can.
std::string Obstacle(const LocalPort& port, PortUse use) {
  if (use == PortUse::kSubnetManagement && port.status.is_ethernet) {
    return "is an Ethernet (RoCE) port, which has no subnet to manage; choose an InfiniBand port "
           "with --ca and --port";
  }
  if (port.status.state < PortState::kInit) {
    if (port.status.is_ethernet) return "is down; bring its network interface up with `ip link`";
    if (port.is_disabled) return "is down because it is disabled; enable it with `ibportstate`";
    return "is down; check its cable, and the port at the other end";
  }
  if (use == PortUse::kConnections && port.status.state != PortState::kActive) {
    return "has a link but is not Active; start a subnet manager, such as `weft sm --backend umad`";
  }
  return "";
}

absl::Status NoSuchPort(absl::Span<const LocalPort> ports, const PortChoice& choice) {
  const auto name = [](std::string* out, const LocalPort& port) { out->append(port.name()); };
  return absl::NotFoundError(
      absl::StrCat("there is no ", choice.ca.empty() ? "" : Printable(choice.ca) + " ",
                   choice.number ? absl::StrCat("port ", *choice.number) : "adapter",
                   "; with --ca and --port, choose one of: ", absl::StrJoin(ports, ", ", name)));
}

}  // namespace

std::string LocalPort::name() const { return absl::StrCat(Printable(ca), " port ", status.number); }

absl::StatusOr<LocalPort> ChoosePort(absl::Span<const LocalPort> ports, const PortChoice& choice) {
  if (ports.empty()) {
    return absl::NotFoundError(
        "no InfiniBand or RoCE device was found; load the adapter's driver and ib_umad (`modprobe "
        "ib_umad`) until `ibstat` shows it, or try a simulated one under `weft exec`");
  }
  std::vector<const LocalPort*> usable;
  std::vector<std::string> obstacles;
  for (const LocalPort& port : ports) {
    if (!choice.ca.empty() && choice.ca != port.ca) continue;
    if (choice.number && *choice.number != port.status.number) continue;
    if (const std::string obstacle = Obstacle(port, choice.use); !obstacle.empty()) {
      obstacles.push_back(absl::StrCat(port.name(), " ", obstacle));
    } else {
      usable.push_back(&port);
    }
  }
  if (usable.empty() && obstacles.empty()) return NoSuchPort(ports, choice);
  if (usable.empty()) return absl::FailedPreconditionError(absl::StrJoin(obstacles, "\n"));
  const auto active = std::ranges::find_if(
      usable, [](const LocalPort* port) { return port->status.state == PortState::kActive; });
  return active != usable.end() ? **active : *usable.front();
}

}  // namespace weft::umad
