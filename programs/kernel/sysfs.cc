#include "programs/kernel/sysfs.h"

#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_cm.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "fabric/data/data_plane.h"
#include "mad/support/status_macros.h"
#include "mad/support/text.h"

namespace weft::programs {
namespace {

namespace fs = std::filesystem;

// Paths, each with its file's one line.
using SysfsFiles = std::vector<std::pair<std::string, std::string>>;

constexpr absl::string_view kDeviceFolder = "dev/infiniband/";

std::string InColonGroups(uint64_t value) {
  return absl::StrFormat("%04x:%04x:%04x:%04x", value >> 48, value >> 32 & 0xffff,
                         value >> 16 & 0xffff, value & 0xffff);
}

std::string NumberAndName(size_t number, absl::Span<const char* const> names) {
  return absl::StrCat(number, ": ", number < names.size() ? names[number] : "UNKNOWN");
}

// "40 Gb/sec (4X QDR)".
std::string RateLine(const mad::LinkRate& rate) {
  constexpr auto kLaneGigabits = std::to_array({2.5, 5., 10., 10., 14., 25., 50., 100., 200.});
  return absl::StrFormat("%g Gb/sec (%s)",
                         rate.lanes * kLaneGigabits[static_cast<size_t>(rate.speed)],
                         absl::StrReplaceAll(rate.text(), {{"x", "X "}}));
}

void ListCounters(const fabric::PortCounters& counters, const std::string& folder,
                  SysfsFiles& files) {
  using fabric::Counter;
  constexpr auto kNames = std::to_array<std::pair<const char*, Counter>>({
      {"port_xmit_data", Counter::kXmitWords},
      {"port_rcv_data", Counter::kRcvWords},
      {"port_xmit_packets", Counter::kXmitPackets},
      {"port_rcv_packets", Counter::kRcvPackets},
      {"unicast_xmit_packets", Counter::kUnicastXmitPackets},
      {"unicast_rcv_packets", Counter::kUnicastRcvPackets},
      {"multicast_xmit_packets", Counter::kMulticastXmitPackets},
      {"multicast_rcv_packets", Counter::kMulticastRcvPackets},
      {"link_downed", Counter::kLinkDowned},
      {"port_rcv_switch_relay_errors", Counter::kRcvSwitchRelayErrors},
      {"port_xmit_discards", Counter::kXmitDiscards},
      {"port_xmit_constraint_errors", Counter::kXmitConstraintErrors},
      {"port_rcv_constraint_errors", Counter::kRcvConstraintErrors},
      {"VL15_dropped", Counter::kVl15Dropped},
      {"symbol_error", Counter::kSymbolErrors},
      {"link_error_recovery", Counter::kLinkErrorRecoveries},
      {"port_rcv_errors", Counter::kRcvErrors},
      {"local_link_integrity_errors", Counter::kLinkIntegrityErrors},
      {"port_xmit_wait", Counter::kXmitWait},
  });
  for (const auto& [name, counter] : kNames) {
    files.emplace_back(folder + name, absl::StrCat(counters.Get(counter)));
  }
}

void ListPort(const fabric::Port& port, const std::string& folder, SysfsFiles& files) {
  constexpr auto kStates = std::to_array({"NOP", "DOWN", "INIT", "ARMED", "ACTIVE"});
  constexpr auto kPhysicalStates =
      std::to_array({"<unknown>", "Sleep", "Polling", "Disabled", "PortConfigurationTraining",
                     "LinkUp", "LinkErrorRecovery", "Phy Test"});
  const auto add = [&](absl::string_view name, std::string line) {
    files.emplace_back(absl::StrCat(folder, name), std::move(line));
  };
  const auto physical_state = port.info.Get(mad::kPortInfo.port_physical_state);
  add("state", NumberAndName(static_cast<size_t>(port.state()), kStates));
  add("phys_state", NumberAndName(static_cast<size_t>(physical_state), kPhysicalStates));
  add("lid", absl::StrFormat("0x%x", port.lid().value()));
  add("lid_mask_count", absl::StrCat(port.lmc()));
  add("sm_lid", absl::StrFormat("0x%x", port.sm_lid().value()));
  add("sm_sl", absl::StrCat(port.info.Get(mad::kPortInfo.master_sm_sl)));
  add("cap_mask",
      absl::StrFormat("0x%08x", uint32_t{port.info.Get(mad::kPortInfo.capability_mask)}));
  add("rate", RateLine(RateOf(port)));
  add("link_layer", "InfiniBand");
  for (size_t index = 0; index < fabric::kGuidsPerPort; ++index) {
    const Gid gid = port.gid(index);
    add(absl::StrCat("gids/", index),
        absl::StrCat(InColonGroups(gid.prefix), ":", InColonGroups(gid.guid.value())));
  }
  for (size_t index = 0; index < port.p_keys().size(); ++index) {
    add(absl::StrCat("pkeys/", index), absl::StrFormat("0x%04x", port.p_keys()[index].value()));
  }
  ListCounters(port.counters, folder + "counters/", files);
}

// `interfaces` counts the ports of the adapters so far.
void ListDevice(const fabric::Fabric& fabric, NodeId node, uint32_t index, int& interfaces,
                SysfsFiles& files) {
  const fabric::NodeSpec& spec = fabric.topology().node(node);
  const std::string name = absl::StrCat("weft", index);
  const std::string folder = absl::StrCat("sys/class/infiniband/", name, "/");
  files.insert(files.end(),
               {{folder + "node_type", spec.is_switch() ? "2: switch" : "1: CA"},
                {folder + "node_guid", InColonGroups(spec.guid.value())},
                {folder + "sys_image_guid", InColonGroups(spec.system_image_guid.value())},
                {folder + "node_desc", spec.description},
                {folder + "fw_ver", WEFT_VERSION},
                {folder + "hca_type", "Weft"},
                {folder + "hw_rev", "0"},
                {folder + "device/numa_node", "-1"},
                // This makes libibverbs choose the provider whose kernel we play.
                {folder + "device/modalias", "rdma_device:Nrxe"}});
  const int last = spec.is_switch() ? 0 : spec.port_count();
  for (int port = spec.is_switch() ? 0 : 1; port <= last; ++port) {
    ListPort(fabric.port({node, static_cast<PortNumber>(port)}),
             absl::StrCat(folder, "ports/", port, "/"), files);
  }
  if (spec.is_switch()) return;
  for (int port = 1; port <= last; ++port) {
    files.emplace_back(absl::StrCat(folder, "device/net/ib", interfaces++, "/dev_port"),
                       absl::StrCat(port - 1));
  }

  // With a device number of 0, libibverbs never falls back on /dev/char, where real ones are.
  const std::string verbs = absl::StrCat("sys/class/infiniband_verbs/uverbs", index, "/");
  files.insert(files.end(), {{verbs + "ibdev", name},
                             {verbs + "abi_version", "2"},
                             {verbs + "dev", "0:0"},
                             {absl::StrCat(kDeviceFolder, "uverbs", index), ""}});
}

// A reader never sees a file half written. A device is a link to a real character device, which is
// all that `stat` and `access` need; the preloaded library takes care of `open`.
absl::Status WriteSysfsFile(const fs::path& root, const std::string& path,
                            const std::string& line) {
  std::error_code error;
  fs::create_directories((root / path).parent_path(), error);
  if (absl::StartsWith(path, kDeviceFolder)) {
    fs::create_symlink("/dev/null", root / path, error);
  } else if (std::ofstream(root / "new") << line << '\n' << std::flush) {
    fs::permissions(root / "new", fs::perms::owner_read, error);
    fs::rename(root / "new", root / path, error);
  } else {
    error.assign(errno, std::generic_category());
  }
  if (!error) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("cannot write in ", Printable(root.string()), ": ", error.message()));
}

// Returns the start that the files have in common which a use of `path` needs. Writing them all
// would be half the cost of a short run.
std::string FilesToWrite(const SysfsFiles& files, absl::string_view path, bool enters) {
  if (absl::StrContains(path, "..")) return "";
  std::string named = (fs::path(std::string(path)) / "").lexically_normal().relative_path();
  const auto inside = std::ranges::find_if(
      files, [&](const auto& file) { return absl::StartsWith(file.first, named); });
  if (inside == files.end()) return named;  // It is a file, or nothing.
  if (!enters) return inside->first + "/";
  constexpr absl::string_view kClasses = "sys/class/";
  return absl::StartsWith(named, kClasses) ? named.substr(0, named.find('/', kClasses.size()) + 1)
                                           : named;
}

}  // namespace

absl::StatusOr<std::string> Sysfs::Refresh(absl::Span<const Place> places, absl::string_view path,
                                           bool enters) {
  SysfsFiles files = {
      {"sys/class/infiniband_verbs/abi_version", absl::StrCat(IB_USER_VERBS_ABI_VERSION)},
      {"sys/class/misc/rdma_cm/abi_version", absl::StrCat(RDMA_USER_CM_ABI_VERSION)},
      {absl::StrCat(kDeviceFolder, "rdma_cm"), ""}};
  std::vector<NodeId> nodes;
  int interfaces = 0;
  for (const Place& place : places) {
    for (unsigned port = 1; port <= fabric_.topology().node(place.node).port_count(); ++port) {
      fabric_.data_plane().UpdateCounters({place.node, static_cast<PortNumber>(port)});
    }
    ListDevice(fabric_, place.node, nodes.size(), interfaces, files);
    nodes.push_back(place.node);
  }

  Tree& tree = trees_[nodes];
  if (tree.root.empty()) tree.root = absl::StrCat(folder_, "/", trees_.size());
  const std::string wanted = FilesToWrite(files, path, enters);
  for (auto& [file, line] : files) {
    if (!absl::StartsWith(file + "/", wanted)) continue;
    const auto written = tree.files.find(file);
    if (written != tree.files.end() && written->second == line) continue;
    WEFT_RETURN_IF_ERROR(WriteSysfsFile(tree.root, file, line));
    tree.files[file] = std::move(line);
  }
  return tree.root;
}

}  // namespace weft::programs
