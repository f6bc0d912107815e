#include "fabric/topology/shapes.h"

#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::fabric {
namespace {

// Nodes are known by the order in which they are added, hosts first.
class ShapeBuilder {
 public:
  ShapeBuilder(int hosts, int host_ports, mad::LinkRate rate) : hosts_(hosts), rate_(rate) {
    for (int host = 0; host < hosts; ++host) {
      NodeSpec node = NewNode(kHostGuids, absl::StrCat("host", host), host_ports);
      for (int port = 1; port <= host_ports; ++port) {
        node.ports[port].guid = Guid(node.guid.value() + port);
      }
      topology_.Add(std::move(node));
    }
  }

  int AddSwitch(std::string description, int ports) {
    NodeSpec node = NewNode(kSwitchGuids, std::move(description), ports);
    node.type = mad::NodeType::kSwitch;
    node.ports[0].guid = node.guid;
    return static_cast<int>(topology_.Add(std::move(node)).value());
  }

  // Adds switch0, switch1 and so on, each with its share of the hosts on its first ports. Returns
  // the first.
  int AddSwitchesWithHosts(int switches, int ports) {
    const int share = hosts_ / switches;
    for (int number = 0; number < switches; ++number) {
      const int added = AddSwitch(absl::StrCat("switch", number), ports);
      for (int i = 0; i < share; ++i) Cable(added, i + 1, number * share + i, 1);
    }
    return hosts_;
  }

  void Cable(int a, int a_port, int b, int b_port) {
    topology_.Connect({NodeId(a), static_cast<PortNumber>(a_port)},
                      {NodeId(b), static_cast<PortNumber>(b_port)}, rate_);
  }

  Topology Finish() { return std::move(topology_); }

 private:
  static constexpr uint32_t kVendor = 0x2c9;
  static constexpr uint64_t kSwitchGuids = 0x0002'c902'0000'0000;
  static constexpr uint64_t kHostGuids = 0x0002'c903'0000'0000;
  static constexpr uint64_t kGuidsPerNode = 4;

  NodeSpec NewNode(uint64_t guids, std::string description, int ports) const {
    const Guid guid(guids + kGuidsPerNode * (topology_.nodes().size() + 1));
    return {.guid = guid,
            .system_image_guid = guid,
            .vendor_id = kVendor,
            .description = std::move(description),
            .ports = std::vector<PortSpec>(ports + 1)};
  }

  int hosts_;
  mad::LinkRate rate_;
  Topology topology_;
};

// The position of `other` among the members of a set that are not `self`.
int RankAmongOthers(int other, int self) { return other < self ? other : other - 1; }

}  // namespace

Topology MakeStar(int hosts, int host_ports, mad::LinkRate rate) {
  ShapeBuilder builder(hosts, host_ports, rate);
  const int hub = builder.AddSwitchesWithHosts(1, hosts * host_ports);
  for (int port = 2; port <= host_ports; ++port) {
    for (int host = 0; host < hosts; ++host) {
      builder.Cable(hub, (port - 1) * hosts + host + 1, host, port);
    }
  }
  return builder.Finish();
}

Topology MakePair(int host_ports, mad::LinkRate rate) {
  ShapeBuilder builder(2, host_ports, rate);
  for (int port = 1; port <= host_ports; ++port) builder.Cable(0, port, 1, port);
  return builder.Finish();
}

Topology MakeFatTree(int radix, mad::LinkRate rate) {
  const int half = radix / 2;
  const int hosts = radix * half * half;
  ShapeBuilder builder(hosts, 1, rate);
  const int first_core = hosts;
  for (int core = 0; core < half * half; ++core) {
    builder.AddSwitch(absl::StrCat("core", core), radix);
  }
  for (int pod = 0; pod < radix; ++pod) {
    std::vector<int> leaves;
    std::vector<int> spines;
    for (int i = 0; i < half; ++i) {
      leaves.push_back(builder.AddSwitch(absl::StrCat("leaf", pod, "-", i), radix));
      spines.push_back(builder.AddSwitch(absl::StrCat("spine", pod, "-", i), radix));
    }
    for (int i = 0; i < half; ++i) {
      for (int j = 0; j < half; ++j) {
        builder.Cable(leaves[i], j + 1, (pod * half + i) * half + j, 1);
        builder.Cable(leaves[i], half + j + 1, spines[j], i + 1);
        builder.Cable(spines[i], half + j + 1, first_core + i * half + j, pod + 1);
      }
    }
  }
  return builder.Finish();
}

Topology MakeTorus(absl::Span<const int> sizes, int hosts_per_switch, mad::LinkRate rate) {
  const int switches = std::reduce(sizes.begin(), sizes.end(), 1, std::multiplies());
  ShapeBuilder builder(switches * hosts_per_switch, 1, rate);
  const int first =
      builder.AddSwitchesWithHosts(switches, hosts_per_switch + 2 * static_cast<int>(sizes.size()));
  int stride = switches;
  int port = hosts_per_switch + 1;
  for (const int size : sizes) {
    stride /= size;
    for (int here = 0; here < switches; ++here) {
      const bool wraps = here / stride % size == size - 1;
      const int next = wraps ? here - (size - 1) * stride : here + stride;
      builder.Cable(first + here, port, first + next, port + 1);
    }
    port += 2;
  }
  return builder.Finish();
}

int DragonflyRadix(int groups, int group_size, int hosts_per_switch) {
  const int global_ports = (groups - 1 + group_size - 1) / group_size;
  return hosts_per_switch + group_size - 1 + global_ports;
}

Topology MakeDragonfly(int groups, int group_size, int hosts_per_switch, mad::LinkRate rate) {
  ShapeBuilder builder(groups * group_size * hosts_per_switch, 1, rate);
  const int first = builder.AddSwitchesWithHosts(
      groups * group_size, DragonflyRadix(groups, group_size, hosts_per_switch));
  const int local_port = hosts_per_switch + 1;
  const int global_port = hosts_per_switch + group_size;
  for (int group = 0; group < groups; ++group) {
    const int base = first + group * group_size;
    for (int a = 0; a < group_size; ++a) {
      for (int b = a + 1; b < group_size; ++b) {
        builder.Cable(base + a, local_port + RankAmongOthers(b, a), base + b,
                      local_port + RankAmongOthers(a, b));
      }
    }
    // A group deals its global cables out to its switches in turn.
    for (int other = group + 1; other < groups; ++other) {
      const int out = RankAmongOthers(other, group);
      const int in = RankAmongOthers(group, other);
      builder.Cable(base + out % group_size, global_port + out / group_size,
                    first + other * group_size + in % group_size, global_port + in / group_size);
    }
  }
  return builder.Finish();
}

}  // namespace weft::fabric
