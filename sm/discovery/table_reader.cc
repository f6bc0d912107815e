#include "sm/discovery/table_reader.h"

#include <algorithm>
#include <vector>

namespace weft::sm {
namespace {

Lid TopOf(const Node& node) { return node.switch_info.Get(mad::kSwitchInfo.linear_fdb_top); }

class TableReader final : public Job {
 public:
  TableReader(SmpWindow& smps, Subnet& found)
      : smps_(smps), found_(found), switches_(found.Switches()) {}

  bool Advance() override {
    if (next_ == switches_.size()) return false;
    Node& node = found_.node(switches_[next_++]);
    if (TopOf(node) != Lid(0)) ReadNextBlock(node);
    return true;
  }

 private:
  void ReadNextBlock(Node& node) {
    const size_t first_lid = node.forwarding_table.size();
    if (first_lid > std::min(TopOf(node), found_.top_lid()).value() ||
        first_lid >= node.switch_info.Get(mad::kSwitchInfo.linear_fdb_cap)) {
      return;
    }
    smps_.Get<mad::LinearForwardingTable>(
        node.ports[0].path, node.block_count(), [this, &node](const auto& block) {
          if (!block.ok()) return;
          node.forwarding_table.insert(node.forwarding_table.end(), block->bytes.begin(),
                                       block->bytes.end());
          ReadNextBlock(node);
        });
  }

  SmpWindow& smps_;
  Subnet& found_;
  const std::vector<NodeIndex> switches_;
  size_t next_ = 0;
};

}  // namespace

bool HoldsForwardingTables(const Subnet& subnet) {
  return std::ranges::any_of(subnet.nodes(),
                             [](const Node& node) { return TopOf(node) != Lid(0); });
}

std::unique_ptr<Job> MakeTableReader(SmpWindow& smps, Subnet& found) {
  return std::make_unique<TableReader>(smps, found);
}

}  // namespace weft::sm
