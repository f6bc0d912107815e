#include "sm/sweep/audit.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"

namespace weft::sm {
namespace {

// A large subnet gets one read for each switch, which doubles the cost of its light sweep.
constexpr size_t kFewestReads = 16;

class Audit final : public Job {
 public:
  Audit(SmpWindow& smps, Subnet& subnet, bool with_tables, size_t& cursor, std::string& change)
      : smps_(smps), subnet_(subnet), change_(change) {
    const std::vector<PortRef> ports = subnet.EndPorts();
    const size_t budget = std::max(kFewestReads, subnet.Switches().size());
    size_t position = 0;
    for (const PortRef port : ports) {
      const size_t count = with_tables ? ItemsOf(subnet.node(port.node)) : 1;
      for (size_t item = std::max(cursor, position) - position;
           item < count && reads_.size() < budget; ++item) {
        reads_.push_back({port, item});
      }
      position += count;
    }
    cursor = cursor + reads_.size() < position ? cursor + reads_.size() : 0;
  }

  bool Advance() override {
    if (next_ == reads_.size() || !change_.empty()) return false;
    const auto [port, item] = reads_[next_++];
    const Node& node = subnet_.node(port.node);
    if (item == 0) {
      ReadAddresses(port);
    } else if (item <= node.block_count()) {
      ReadLinearBlock(port, static_cast<uint32_t>(item - 1));
    } else {
      const auto place = static_cast<ptrdiff_t>(item - 1 - node.block_count());
      ReadMulticastBlock(port, std::next(node.multicast_table.begin(), place)->first);
    }
    return true;
  }

 private:
  using LinearBlock = mad::LinearForwardingTable;

  // An end port's items are its PortInfo, then its linear blocks, then its multicast blocks.
  struct Read {
    PortRef port;
    size_t item;
  };

  static size_t ItemsOf(const Node& node) {
    return 1 + node.block_count() + node.multicast_table.size();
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

  SmpWindow& smps_;
  Subnet& subnet_;
  std::string& change_;
  std::vector<Read> reads_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Job> MakeAudit(SmpWindow& smps, Subnet& subnet, bool with_tables, size_t& cursor,
                               std::string& change) {
  return std::make_unique<Audit>(smps, subnet, with_tables, cursor, change);
}

}  // namespace weft::sm
