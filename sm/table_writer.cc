#include "sm/table_writer.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"

namespace weft::sm {
namespace {

using mad::kSwitchInfo;
using Block = mad::LinearForwardingTable;

// A packet may wait about a second in a switch, which breaks a credit loop and little else.
constexpr uint8_t kSwitchLifeTime = 18;
// After this many failures, the rest of a switch's table waits for the next sweep.
constexpr size_t kMostFailedBlocks = 4;

uint32_t BlockCount(const Node& node) {
  return static_cast<uint32_t>((node.forwarding_table.size() + Block::kSize - 1) / Block::kSize);
}

absl::Span<const PortNumber> EntriesOf(const Node& node, uint32_t block) {
  return absl::MakeConstSpan(node.forwarding_table).subspan(block * Block::kSize, Block::kSize);
}

Block BlockOf(const Node& node, uint32_t number) {
  Block block;
  block.bytes.fill(mad::kNoRoute);
  std::ranges::copy(EntriesOf(node, number), block.bytes.begin());
  return block;
}

class TableWriter final : public Job {
 public:
  TableWriter(const SweepContext& context, const Subnet* written)
      : context_(context), written_(written), switches_(context.subnet.Switches()) {}

  bool Advance() override {
    if (next_block_ < block_count_) {
      WriteBlockIfNeeded(switches_[next_switch_ - 1], next_block_++);
    } else if (next_switch_ < switches_.size()) {
      BeginSwitch(switches_[next_switch_++]);
    } else {
      return false;
    }
    return true;
  }

  void Finish() override {
    for (const NodeIndex index : switches_) {
      std::ranges::sort(context_.subnet.node(index).unconfirmed_blocks);
    }
  }

 private:
  // The switch as we last wrote it, if all signs are that it still holds that table.
  const Node* FindWritten(const Node& node) const {
    if (written_ == nullptr) return nullptr;
    const std::optional<NodeIndex> index = written_->FindNode(node.guid());
    if (!index) return nullptr;
    const Node& old = written_->node(*index);
    const mad::PortInfo& found = node.ports[0].info;
    const bool is_untouched = found.Get(mad::kPortInfo.lid) == old.ports[0].lid &&
                              found.Get(mad::kPortInfo.master_sm_lid) == written_->sm_lid() &&
                              node.switch_info.Get(kSwitchInfo.linear_fdb_top).value() + 1U ==
                                  old.forwarding_table.size();
    return is_untouched ? &old : nullptr;
  }

  void BeginSwitch(NodeIndex index) {
    Node& node = context_.subnet.node(index);
    const size_t capacity = node.switch_info.Get(kSwitchInfo.linear_fdb_cap);
    if (capacity < node.forwarding_table.size()) {
      context_.faults.Add(absl::StrFormat("%s can forward only %d LIDs, and the subnet uses %d",
                                          context_.subnet.Describe({index, 0}), capacity,
                                          node.forwarding_table.size()));
      node.forwarding_table.resize(capacity);
    }
    old_ = FindWritten(node);
    next_block_ = 0;
    block_count_ = BlockCount(node);
    if (block_count_ > 0) WriteTopIfNeeded(index);
  }

  void WriteTopIfNeeded(NodeIndex index) {
    const Node& node = context_.subnet.node(index);
    const Lid top(static_cast<uint16_t>(node.forwarding_table.size() - 1));
    mad::SwitchInfo wanted = node.switch_info;
    if (wanted.Get(kSwitchInfo.linear_fdb_top) == top &&
        !wanted.Get(kSwitchInfo.port_state_change)) {
      return;
    }
    wanted.Set(kSwitchInfo.linear_fdb_top, top).Set(kSwitchInfo.life_time_value, kSwitchLifeTime);
    context_.smps.Set(node.ports[0].path, 0, wanted, [this, index, top](const auto& answer) {
      if (!answer.ok()) {
        context_.Fail({index, 0}, "Set(SwitchInfo)", answer.status());
      } else if (answer->Get(kSwitchInfo.linear_fdb_top) != top) {
        context_.Fail({index, 0}, "Set(SwitchInfo)", absl::DataLossError("it was not taken"));
      } else {
        context_.subnet.node(index).switch_info = *answer;
      }
    });
  }

  void WriteBlockIfNeeded(NodeIndex index, uint32_t number) {
    Node& node = context_.subnet.node(index);
    const Block block = BlockOf(node, number);
    if (old_ != nullptr && number < BlockCount(*old_) && BlockOf(*old_, number) == block &&
        !std::ranges::binary_search(old_->unconfirmed_blocks, number)) {
      return;
    }
    if (node.unconfirmed_blocks.size() >= kMostFailedBlocks) {
      node.unconfirmed_blocks.push_back(number);
      return;
    }
    context_.smps.Set(node.ports[0].path, number, block, [this, index, number](const auto& echo) {
      OnBlockWritten(index, number, echo);
    });
  }

  void OnBlockWritten(NodeIndex index, uint32_t number, const absl::StatusOr<Block>& echo) {
    Node& node = context_.subnet.node(index);
    const absl::Span<const PortNumber> entries = EntriesOf(node, number);
    if (echo.ok() && std::equal(entries.begin(), entries.end(), echo->bytes.begin())) return;

    const absl::Status status = echo.ok() ? absl::DataLossError("it was not taken") : echo.status();
    context_.Fail({index, 0}, absl::StrFormat("Set(LinearForwardingTable) block %d", number),
                  status);
    node.unconfirmed_blocks.push_back(number);
    if (absl::IsDataLoss(echo.status())) {
      // The switch may have written some other block instead.
      node.unconfirmed_blocks.resize(BlockCount(node));
      std::iota(node.unconfirmed_blocks.begin(), node.unconfirmed_blocks.end(), 0);
    }
  }

  const SweepContext context_;
  const Subnet* const written_;
  const std::vector<NodeIndex> switches_;
  size_t next_switch_ = 0;

  // Of the switch that is being written.
  const Node* old_ = nullptr;
  uint32_t next_block_ = 0;
  uint32_t block_count_ = 0;
};

}  // namespace

std::unique_ptr<Job> MakeTableWriter(const SweepContext& context, const Subnet* written) {
  return std::make_unique<TableWriter>(context, written);
}

}  // namespace weft::sm
