#include "sm/write/multicast_writer.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"

namespace weft::sm {
namespace {

using MaskBlock = mad::MulticastForwardingTable;
using MaskBlocks = std::map<uint32_t, MaskBlock>;  // By attribute modifier.

uint32_t IndexOf(Lid mlid) { return mlid.value() - kFirstMulticastLid.value(); }

uint32_t RoomOf(const Node& node) {
  return std::min<uint32_t>(node.switch_info.Get(mad::kSwitchInfo.multicast_fdb_cap),
                            IndexOf(kPermissiveLid));
}

uint32_t BlocksOf(const Node& node) {
  return (RoomOf(node) + kMlidsPerMulticastBlock - 1) / kMlidsPerMulticastBlock;
}

uint32_t BlockNumberOf(uint32_t modifier) { return modifier % MulticastModifier(1, 0); }

// One more than the number of the last block.
uint32_t ExtentOf(const MaskBlocks& blocks) {
  uint32_t extent = 0;
  for (const auto& [modifier, block] : blocks)
    extent = std::max(extent, BlockNumberOf(modifier) + 1);
  return extent;
}

// A top that was left alone would cut off our groups above it, and keep old ones below it.
bool MovesTop(const Node& node, const Options& options) {
  const uint32_t capabilities = node.ports[0].info.Get(mad::kPortInfo.capability_mask);
  return (capabilities & mad::kIsMulticastFdbTopSupported) != 0 &&
         (options.use_multicast_top ||
          node.switch_info.Get(mad::kSwitchInfo.multicast_fdb_top) != Lid(0));
}

void AddToMask(MaskBlocks& blocks, Lid mlid, PortNumber port) {
  const uint32_t index = IndexOf(mlid);
  MaskBlock& block =
      blocks[MulticastModifier(port / kPortsPerMulticastMask, index / kMlidsPerMulticastBlock)];
  // A mask's least significant bit is its lowest port.
  const uint32_t mask_end = (index % kMlidsPerMulticastBlock + 1) * kPortsPerMulticastMask;
  mad::WriteBits(block.bytes.data(), mask_end - 1 - port % kPortsPerMulticastMask, 1, 1);
}

MaskBlock Intersection(MaskBlock a, const MaskBlock& b) {
  for (size_t i = 0; i < MaskBlock::kSize; ++i) a.bytes[i] &= b.bytes[i];
  return a;
}

class MulticastWriter final : public Job {
 public:
  // Unless `groups` are all that there are, the other MLIDs keep their masks.
  MulticastWriter(const SweepContext& context, absl::Span<const GroupMembers> groups, bool are_all);

  bool Advance() override;
  void Finish() override;

 private:
  struct Write {
    NodeIndex node;
    uint32_t modifier;
    MaskBlock block;
    // No group of ours has been there, so it is not worth a place in the audit.
    bool is_leftover = false;
  };

  void PlanSwitch(NodeIndex index, MaskBlocks wanted, uint32_t block_count);
  void PlanTop(NodeIndex index, uint32_t block_count);
  void PlanLeftovers(NodeIndex index, const MaskBlocks& wanted);
  void AddOtherMasks(const Node& node, MaskBlocks& wanted) const;
  void WriteBlock(const Write& write);
  void WriteTop(NodeIndex index, Lid top);

  const SweepContext context_;
  const bool writes_all_;
  // By block: ones in the masks that stay. It is empty if all are written.
  MaskBlocks other_masks_;
  std::deque<Write> removals_;
  std::deque<Write> additions_;
  std::deque<std::pair<NodeIndex, Lid>> tops_;
  std::vector<NodeIndex> cleared_;  // Those whose leftovers this job empties.
  size_t unanswered_blocks_ = 0;
  bool has_removed_ = false;
  bool has_wrong_top_ = false;
  std::set<NodeIndex> failed_;  // The rest of their blocks wait for the next job.
};

MulticastWriter::MulticastWriter(const SweepContext& context, absl::Span<const GroupMembers> groups,
                                 bool are_all)
    : context_(context), writes_all_(are_all) {
  context.subnet.set_groups_written(false);
  std::vector<MaskBlocks> wanted(context.subnet.nodes().size());
  MulticastTrees trees(context.subnet);
  uint32_t block_count = 1;  // Even with no group, an earlier master's must go.
  std::map<Lid, uint8_t>& group_sls = context.subnet.mutable_group_sls();
  if (are_all) group_sls.clear();
  for (const GroupMembers& group : groups) {
    group_sls[group.mlid] = group.sl;
    if (!are_all) {
      const auto [entry, is_new] =
          other_masks_.try_emplace(IndexOf(group.mlid) / kMlidsPerMulticastBlock);
      if (is_new) entry->second.bytes.fill(UINT8_MAX);
      mad::WriteBits(entry->second.bytes.data(),
                     IndexOf(group.mlid) % kMlidsPerMulticastBlock * kPortsPerMulticastMask,
                     kPortsPerMulticastMask, 0);
    }
    block_count = std::max(block_count, IndexOf(group.mlid) / kMlidsPerMulticastBlock + 1);
    for (const PortRef exit : trees.ExitsOf(group)) {
      if (IndexOf(group.mlid) < RoomOf(context.subnet.node(exit.node))) {
        AddToMask(wanted[exit.node], group.mlid, exit.port);
      } else {
        context.faults.Warn(absl::StrFormat("%s has no room for the group with MLID %#x",
                                            context.subnet.Describe({exit.node, 0}),
                                            group.mlid.value()));
      }
    }
  }
  for (const NodeIndex index : context.subnet.Switches()) {
    PlanSwitch(index, std::move(wanted[index]), block_count);
  }
}

void MulticastWriter::PlanSwitch(NodeIndex index, MaskBlocks wanted, uint32_t block_count) {
  const Node& node = context_.subnet.node(index);
  const MaskBlocks& held = node.multicast_table;
  block_count = std::min(block_count, BlocksOf(node));
  if (block_count == 0) return;
  const uint32_t extent = writes_all_ ? std::max(block_count, ExtentOf(held)) : block_count;
  for (uint32_t position = 0; position * kPortsPerMulticastMask <= node.port_count(); ++position) {
    for (uint32_t block = extent; block-- > 0;) {
      const uint32_t modifier = MulticastModifier(position, block);
      // The last job has written all blocks below one that is held.
      if (!writes_all_ && held.contains(modifier)) break;
      wanted.try_emplace(modifier);
    }
  }
  if (!writes_all_) AddOtherMasks(node, wanted);

  for (const auto& [modifier, block] : wanted) {
    const auto old = held.find(modifier);
    const MaskBlock kept = old == held.end() ? block : Intersection(old->second, block);
    if (old == held.end() || kept != old->second) removals_.push_back({index, modifier, kept});
    if (kept != block) additions_.push_back({index, modifier, block});
  }

  if (MovesTop(node, context_.options)) {
    PlanTop(index, block_count);
  } else if (writes_all_ && node.multicast_extent > extent) {
    PlanLeftovers(index, wanted);
  }
}

void MulticastWriter::PlanTop(NodeIndex index, uint32_t block_count) {
  const Node& node = context_.subnet.node(index);
  const Lid top(kFirstMulticastLid.value() +
                std::min(block_count * kMlidsPerMulticastBlock, RoomOf(node)) - 1);
  const Lid old_top = node.switch_info.Get(mad::kSwitchInfo.multicast_fdb_top);
  // A top of 0 means no limit, which will do while only the first block can hold a group.
  if (old_top == Lid(0) && block_count == 1 && (!writes_all_ || node.multicast_extent <= 1)) return;
  if (writes_all_ ? old_top != top : old_top < top) tops_.emplace_back(index, top);
}

// With no top, nothing shows how far an earlier master's groups reached, and nothing cuts them off.
void MulticastWriter::PlanLeftovers(NodeIndex index, const MaskBlocks& wanted) {
  const Node& node = context_.subnet.node(index);
  for (uint32_t block = 0; block < std::min(node.multicast_extent, BlocksOf(node)); ++block) {
    for (uint32_t position = 0; position * kPortsPerMulticastMask <= node.port_count();
         ++position) {
      const uint32_t modifier = MulticastModifier(position, block);
      if (wanted.contains(modifier)) continue;
      removals_.push_back({index, modifier, {}, /*is_leftover=*/true});
    }
  }
  cleared_.push_back(index);
}

void MulticastWriter::AddOtherMasks(const Node& node, MaskBlocks& wanted) const {
  for (const auto& [block, others] : other_masks_) {
    for (uint32_t position = 0; position * kPortsPerMulticastMask <= node.port_count();
         ++position) {
      const auto held = node.multicast_table.find(MulticastModifier(position, block));
      if (held == node.multicast_table.end()) continue;
      MaskBlock& masks = wanted[held->first];
      for (size_t i = 0; i < MaskBlock::kSize; ++i) {
        masks.bytes[i] |= held->second.bytes[i] & others.bytes[i];
      }
    }
  }
}

bool MulticastWriter::Advance() {
  has_removed_ = has_removed_ || (removals_.empty() && unanswered_blocks_ == 0);
  if (std::deque<Write>& writes = has_removed_ ? additions_ : removals_; !writes.empty()) {
    WriteBlock(writes.front());
    writes.pop_front();
    return true;
  }
  if (!has_removed_ || tops_.empty()) return false;
  WriteTop(tops_.front().first, tops_.front().second);
  tops_.pop_front();
  return true;
}

void MulticastWriter::Finish() {
  context_.subnet.set_groups_written(failed_.empty() && !has_wrong_top_);
  for (const NodeIndex index : cleared_) {
    if (failed_.contains(index)) continue;
    Node& node = context_.subnet.node(index);
    node.multicast_extent = ExtentOf(node.multicast_table);
  }
}

void MulticastWriter::WriteBlock(const Write& write) {
  if (failed_.contains(write.node)) return;
  Node& node = context_.subnet.node(write.node);
  // Unknown until it is confirmed, also if this job is cancelled.
  node.multicast_table.erase(write.modifier);
  node.multicast_extent = std::max(node.multicast_extent, BlockNumberOf(write.modifier) + 1);
  ++unanswered_blocks_;
  context_.smps.Set(
      node.ports[0].path, write.modifier, write.block, [this, write](const auto& echo) {
        --unanswered_blocks_;
        Node& written = context_.subnet.node(write.node);
        if (echo.ok() && *echo == write.block) {
          if (!write.is_leftover) written.multicast_table[write.modifier] = write.block;
          return;
        }
        if (absl::IsDataLoss(echo.status())) {  // It may have gone to another block.
          written.multicast_table.clear();
          written.multicast_extent = UINT32_MAX;
        }
        if (!failed_.insert(write.node).second) return;
        context_.Fail({write.node, 0},
                      absl::StrFormat("Set(MulticastForwardingTable) block %#x", write.modifier),
                      echo.ok() ? absl::DataLossError("it was not taken") : echo.status());
      });
}

void MulticastWriter::WriteTop(NodeIndex index, Lid top) {
  using mad::kSwitchInfo;
  if (failed_.contains(index)) return;
  const Node& node = context_.subnet.node(index);
  mad::SwitchInfo wanted = node.switch_info;
  // A change of port state stays for the next sweep to find.
  wanted.Set(kSwitchInfo.multicast_fdb_top, top).Set(kSwitchInfo.port_state_change, false);
  context_.smps.Set(node.ports[0].path, 0, wanted, [this, index, top](const auto& echo) {
    if (echo.ok() && echo->Get(kSwitchInfo.multicast_fdb_top) == top) {
      context_.subnet.node(index).switch_info.Set(kSwitchInfo.multicast_fdb_top, top);
      return;
    }
    has_wrong_top_ = true;
    context_.Fail(
        {index, 0}, "Set(SwitchInfo)",
        echo.ok() ? absl::DataLossError("its multicast top was not taken") : echo.status());
  });
}

}  // namespace

std::unique_ptr<Job> MakeMulticastWriter(const SweepContext& context,
                                         absl::Span<const GroupMembers> groups) {
  return std::make_unique<MulticastWriter>(context, groups, /*are_all=*/true);
}

std::unique_ptr<Job> MakeMulticastUpdater(const SweepContext& context,
                                          absl::Span<const GroupMembers> changed) {
  return std::make_unique<MulticastWriter>(context, changed, /*are_all=*/false);
}

}  // namespace weft::sm
