#include "sm/sweep/audit.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "sm/smp/port_job.h"

namespace weft::sm {
namespace {

// A large subnet gets one read of routes for each switch, which doubles a light sweep's cost.
constexpr size_t kFewestReads = 16;
constexpr size_t kRouteReadsPerKeyRead = 4;
constexpr int kSweepsBetweenRounds = 2;

// One attribute of a port, by its place among those that a round reads there.
struct AuditItem {
  PortRef port;
  size_t place;
};

// Takes the round's next `budget` items. Each of `ports` has `count_of` it.
std::vector<AuditItem> TakeShare(Audit::Round& round, const std::vector<PortRef>& ports,
                                 absl::FunctionRef<size_t(PortRef)> count_of, size_t budget) {
  std::vector<AuditItem> share;
  if (round.pause > 0) {
    --round.pause;
    return share;
  }
  size_t total = 0;
  for (const PortRef port : ports) {
    const size_t count = count_of(port);
    for (size_t place = std::max(round.cursor, total) - total;
         place < count && share.size() < budget; ++place) {
      share.push_back({port, place});
    }
    total += count;
  }
  round.cursor += share.size();
  if (round.cursor >= total) round = {.pause = kSweepsBetweenRounds};
  return share;
}

class AuditJob final : public Job {
 public:
  AuditJob(SmpWindow& smps, Subnet& subnet, std::vector<AuditItem> routes,
           std::vector<AuditItem> keys, std::string& change)
      : smps_(smps),
        subnet_(subnet),
        routes_(std::move(routes)),
        keys_(std::move(keys)),
        change_(change) {}

  // It goes on after a difference, so that one heavy sweep repairs all that the share holds.
  bool Advance() override {
    if (next_route_ < routes_.size()) {
      ReadRouteItem(routes_[next_route_++]);
    } else if (next_key_ < keys_.size()) {
      ReadKeyBlock(keys_[next_key_++]);
    } else {
      return false;
    }
    return true;
  }

 private:
  using LinearBlock = mad::LinearForwardingTable;

  // An end port's items are its PortInfo, then its linear blocks, then its multicast blocks.
  void ReadRouteItem(const AuditItem& item) {
    const Node& node = subnet_.node(item.port.node);
    if (item.place == 0) {
      ReadAddresses(item.port);
    } else if (item.place <= node.block_count()) {
      ReadLinearBlock(item.port, static_cast<uint32_t>(item.place - 1));
    } else {
      const auto place = static_cast<ptrdiff_t>(item.place - 1 - node.block_count());
      ReadMulticastBlock(item.port, std::next(node.multicast_table.begin(), place)->first);
    }
  }

  void Note(PortRef ref, absl::string_view what) {
    if (change_.empty()) change_ = absl::StrCat(subnet_.Describe(ref), ": ", what);
  }

  // A port that does not answer is left to the rest of the light sweep, and to the next round.
  void ReadAddresses(PortRef ref) {
    smps_.Get<mad::PortInfo>(
        subnet_.PathTo(ref), subnet_.PortInfoModifier(ref), [this, ref](const auto& info) {
          using mad::kPortInfo;
          const mad::PortInfo& known = subnet_.port(ref).info;
          if (info.ok() &&
              (info->Get(kPortInfo.lid) != known.Get(kPortInfo.lid) ||
               info->Get(kPortInfo.lmc) != known.Get(kPortInfo.lmc) ||
               info->Get(kPortInfo.master_sm_lid) != known.Get(kPortInfo.master_sm_lid))) {
            Note(ref, "its addresses have changed");
          }
        });
  }

  void ReadLinearBlock(PortRef ref, uint32_t number) {
    smps_.Get<LinearBlock>(subnet_.PathTo(ref), number, [this, ref, number](const auto& block) {
      Node& node = subnet_.node(ref.node);
      const auto written = node.BlockEntries(number);
      if (!block.ok() || std::equal(written.begin(), written.end(), block->bytes.begin())) return;
      node.unconfirmed_blocks.insert(std::ranges::lower_bound(node.unconfirmed_blocks, number),
                                     number);
      Note(ref, absl::StrCat("block ", number, " of its forwarding table has changed"));
    });
  }

  void ReadMulticastBlock(PortRef ref, uint32_t modifier) {
    const auto compare = [this, ref, modifier](const auto& block) {
      auto& held = subnet_.node(ref.node).multicast_table;
      if (!block.ok() || *block == held.at(modifier)) return;
      held[modifier] = *block;
      Note(ref, "its multicast table has changed");
    };
    smps_.Get<mad::MulticastForwardingTable>(subnet_.PathTo(ref), modifier, compare);
  }

  void ReadKeyBlock(const AuditItem& item) {
    const uint32_t port = subnet_.node(item.port.node).is_switch() ? item.port.port : 0;
    const auto compare = [this, item](const auto& block) {
      constexpr unsigned kKeyBits = 16;
      std::vector<PKey>& written = subnet_.port(item.port).p_keys;
      const size_t first = item.place * mad::PKeyTable::kKeys;
      if (!block.ok() || written.empty()) return;
      const size_t end = std::min(first + mad::PKeyTable::kKeys, subnet_.PKeyCapacity(item.port));
      for (size_t index = first; index < end; ++index) {
        const PKey held(mad::ReadBits(block->bytes.data(), (index - first) * kKeyBits, kKeyBits));
        if (held == (index < written.size() ? written[index] : PKey())) continue;
        written.clear();
        return Note(item.port, "its P_Key table has changed");
      }
    };
    smps_.Get<mad::PKeyTable>(subnet_.PathTo(item.port),
                              port << 16 | static_cast<uint32_t>(item.place), compare);
  }

  SmpWindow& smps_;
  Subnet& subnet_;
  const std::vector<AuditItem> routes_;
  const std::vector<AuditItem> keys_;
  std::string& change_;
  size_t next_route_ = 0;
  size_t next_key_ = 0;
};

}  // namespace

std::unique_ptr<Job> Audit::NextShare(SmpWindow& smps, Subnet& subnet, std::string& change) {
  const size_t budget = std::max(kFewestReads, subnet.Switches().size());
  const auto route_items = [&](PortRef ref) {
    const Node& node = subnet.node(ref.node);
    return 1 + node.block_count() + node.multicast_table.size();
  };
  const auto key_blocks = [&](PortRef ref) {
    return (subnet.port(ref).p_keys.size() + mad::PKeyTable::kKeys - 1) / mad::PKeyTable::kKeys;
  };
  const std::vector<PortRef> keyed =
      SelectPorts(subnet, [&](PortRef ref) { return key_blocks(ref) > 0; });
  return std::make_unique<AuditJob>(
      smps, subnet, TakeShare(routes_, subnet.EndPorts(), route_items, budget),
      TakeShare(keys_, keyed, key_blocks, budget / kRouteReadsPerKeyRead), change);
}

}  // namespace weft::sm
