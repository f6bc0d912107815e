#include "mad/umad/port_choice.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mad/support/text.h"

namespace weft::umad {
namespace {

using mad::PortState;

// Why `port` cannot serve, and what to do about it; empty if it can.
std::string Obstacle(const ChosenPort& chosen, PortUse use) {
  const LocalPort& port = chosen.port;
  if (use == PortUse::kSubnetManagement && port.status.is_ethernet) {
    return "is an Ethernet (RoCE) port, which has no subnet to manage; choose an InfiniBand port "
           "with --ca and --port";
  }
  if (use == PortUse::kSubnetManagement && port.is_sm_disabled && !chosen.smi) {
    return "may not run an SM (IsSMDisabled), as a virtual function may not; use the physical "
           "function, or add the SMI device of a multi-plane adapter with `rdma dev add`";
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

// The other device of `port`'s pair, or null. Of several planes, the first with a link serves.
const LocalPort* FindPartner(absl::Span<const LocalPort> ports, const LocalPort& port) {
  const LocalPort* partner = nullptr;
  for (const LocalPort& other : ports) {
    if (other.status.port_guid != port.status.port_guid || port.status.port_guid == Guid(0) ||
        other.is_sm_disabled == port.is_sm_disabled) {
      continue;
    }
    if (other.status.state >= PortState::kInit) return &other;
    if (partner == nullptr) partner = &other;
  }
  return partner;
}

ChosenPort WithPartner(absl::Span<const LocalPort> ports, const LocalPort& port, PortUse use) {
  const LocalPort* partner = FindPartner(ports, port);
  if (partner == nullptr) return {port};
  ChosenPort pair = port.is_sm_disabled ? ChosenPort{port, *partner} : ChosenPort{*partner, port};
  if (use != PortUse::kSubnetManagement) pair.smi.reset();
  return pair;
}

absl::Status NoSuchGuid(absl::Span<const LocalPort> ports, const PortChoice& choice) {
  const auto name = [](std::string* out, const LocalPort& port) {
    absl::StrAppend(out, FormatGuid(port.status.port_guid), " (", port.name(), ")");
  };
  return absl::NotFoundError(absl::StrCat(
      "no port", choice.ca.empty() && !choice.number ? "" : " that --ca and --port allow",
      " has the GUID ", FormatGuid(choice.guid),
      "; with --guid, choose one of: ", absl::StrJoin(ports, ", ", name)));
}

absl::Status NoSuchPort(absl::Span<const LocalPort> ports, const PortChoice& choice) {
  if (choice.guid != Guid(0)) return NoSuchGuid(ports, choice);
  const auto name = [](std::string* out, const LocalPort& port) { out->append(port.name()); };
  return absl::NotFoundError(
      absl::StrCat("there is no ", choice.ca.empty() ? "" : Printable(choice.ca) + " ",
                   choice.number ? absl::StrCat("port ", *choice.number) : "adapter",
                   "; with --ca and --port, choose one of: ", absl::StrJoin(ports, ", ", name)));
}

}  // namespace

std::string LocalPort::name() const { return absl::StrCat(Printable(ca), " port ", status.number); }

absl::StatusOr<ChosenPort> ChoosePort(absl::Span<const LocalPort> ports, const PortChoice& choice) {
  if (ports.empty()) {
    return absl::NotFoundError(
        "no InfiniBand or RoCE device was found; load the adapter's driver and ib_umad (`modprobe "
        "ib_umad`) until `ibstat` shows it, or try a simulated one under `weft exec`");
  }
  std::vector<ChosenPort> usable;
  std::vector<std::string> obstacles;
  for (const LocalPort& port : ports) {
    if (!choice.ca.empty() && choice.ca != port.ca) continue;
    if (choice.number && *choice.number != port.status.number) continue;
    if (choice.guid != Guid(0) && choice.guid != port.status.port_guid) continue;
    ChosenPort chosen = WithPartner(ports, port, choice.use);
    if (const std::string obstacle = Obstacle(chosen, choice.use); !obstacle.empty()) {
      obstacles.push_back(absl::StrCat(port.name(), " ", obstacle));
    } else {
      usable.push_back(std::move(chosen));
    }
  }
  if (usable.empty() && obstacles.empty()) return NoSuchPort(ports, choice);
  if (usable.empty()) return absl::FailedPreconditionError(absl::StrJoin(obstacles, "\n"));
  const auto active = std::ranges::find_if(usable, [](const ChosenPort& chosen) {
    return chosen.port.status.state == PortState::kActive;
  });
  return active != usable.end() ? *active : usable.front();
}

}  // namespace weft::umad
