#include "sm/write/table_writer.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sm/ledger/inheritance.h"
#include "sm/smp/port_job.h"

namespace weft::sm {
namespace {

using mad::kSwitchInfo;
using Block = mad::LinearForwardingTable;

// After this many failures, the rest of a switch's table waits for the next sweep.
constexpr size_t kMostFailedBlocks = 4;

Block BlockOf(const Node& node, uint32_t number) {
  Block block;
  block.bytes.fill(mad::kNoRoute);
  std::ranges::copy(node.BlockEntries(number), block.bytes.begin());
  return block;
}

std::vector<PortRef> ManagementPorts(const Subnet& subnet) {
  return SelectPorts(subnet, [](PortRef ref) { return ref.port == 0; });
}

class TopWriter final : public PortJob {
 public:
  explicit TopWriter(const SweepContext& context)
      : PortJob(context, ManagementPorts(context.subnet)) {}

 private:
  void Visit(PortRef ref) override {
    const Node& node = subnet().node(ref.node);
    if (node.forwarding_table.empty()) return;
    const Lid top(static_cast<uint16_t>(node.forwarding_table.size() - 1));
    mad::SwitchInfo wanted = node.switch_info;
    wanted.Set(kSwitchInfo.linear_fdb_top, top)
        .Set(kSwitchInfo.life_time_value, context().options.switch_life_time);
    if (wanted == node.switch_info && !wanted.Get(kSwitchInfo.port_state_change)) return;
    context().smps.Set(subnet().PathTo(ref), 0, wanted, [this, ref, top](const auto& answer) {
      if (!answer.ok()) {
        context().Fail(ref, "Set(SwitchInfo)", answer.status());
      } else if (answer->Get(kSwitchInfo.linear_fdb_top) != top) {
        context().Fail(ref, "Set(SwitchInfo)", absl::DataLossError("it was not taken"));
      } else {
        subnet().node(ref.node).switch_info = *answer;
      }
    });
  }
};

class BlockWriter final : public Job {
 public:
  BlockWriter(const SweepContext& context, Subnet* published, LateWrites& late)
      : context_(context),
        published_(published),
        late_(late),
        switches_(context.subnet.Switches()) {}

  bool Advance() override {
    if (next_block_ < blocks_.size()) {
      Write(switches_[next_switch_ - 1], blocks_[next_block_++]);
    } else if (next_switch_ < switches_.size()) {
      blocks_ =
          std::exchange(context_.subnet.node(switches_[next_switch_++]).unconfirmed_blocks, {});
      next_block_ = 0;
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
  void Write(NodeIndex index, uint32_t number) {
    Node& node = context_.subnet.node(index);
    if (node.unconfirmed_blocks.size() >= kMostFailedBlocks) {
      node.unconfirmed_blocks.push_back(number);
      return;
    }
    context_.smps.Set(node.ports[0].path, number, BlockOf(node, number),
                      [this, &node, index, number, sent = late_.now()](const auto& echo) {
                        late_.Note({node.guid(), number}, BlockOf(node, number), sent);
                        OnWritten(index, number, echo);
                      });
  }

  void OnWritten(NodeIndex index, uint32_t number, const absl::StatusOr<Block>& echo) {
    Node& node = context_.subnet.node(index);
    const absl::Span<const PortNumber> entries = node.BlockEntries(number);
    if (echo.ok() && std::equal(entries.begin(), entries.end(), echo->bytes.begin())) {
      Republish(node.guid(), number, entries);
      return;
    }

    const absl::Status status = echo.ok() ? absl::DataLossError("it was not taken") : echo.status();
    context_.Fail({index, 0}, absl::StrFormat("Set(LinearForwardingTable) block %d", number),
                  status);
    node.unconfirmed_blocks.push_back(number);
    if (absl::IsDataLoss(echo.status())) {
      // The switch may have written some other block instead.
      node.unconfirmed_blocks.resize(node.block_count());
      std::iota(node.unconfirmed_blocks.begin(), node.unconfirmed_blocks.end(), 0);
    }
  }

  void Republish(Guid guid, uint32_t number, absl::Span<const PortNumber> entries) const {
    const std::optional<NodeIndex> index = published_ ? published_->FindNode(guid) : std::nullopt;
    if (!index) return;
    std::vector<PortNumber>& table = published_->node(*index).forwarding_table;
    const size_t first = number * Block::kSize;
    if (first >= table.size()) return;
    std::ranges::copy(entries.subspan(0, table.size() - first), &table[first]);
  }

  const SweepContext context_;
  Subnet* const published_;
  LateWrites& late_;
  const std::vector<NodeIndex> switches_;
  size_t next_switch_ = 0;
  std::vector<uint32_t> blocks_;  // Of the switch that is being written.
  size_t next_block_ = 0;
};

class ResetCheck final : public PortJob {
 public:
  explicit ResetCheck(const SweepContext& context)
      : PortJob(context, ManagementPorts(context.subnet)) {}

 private:
  void Visit(PortRef ref) override {
    if (std::ranges::count(subnet().node(ref.node).ports, mad::PortState::kArmed, &Port::state) ==
        0) {
      return;
    }
    context().smps.Get<mad::SwitchInfo>(subnet().PathTo(ref), 0, [this, ref](const auto& info) {
      Node& node = subnet().node(ref.node);
      const auto& top = kSwitchInfo.linear_fdb_top;
      if (!info.ok()) {
        context().Fail(ref, "Get(SwitchInfo)", info.status());
      } else if (info->Get(top) < node.switch_info.Get(top)) {
        context().faults.Add(absl::StrCat(subnet().Describe(ref), " was reset during the sweep"));
      } else {
        return;
      }
      for (Port& port : node.ports) port.hold_in_armed = true;
    });
  }
};

}  // namespace

void FindStaleBlocks(const SweepContext& context, const Subnet* written, LateWrites& late) {
  const std::vector<LateWrites::Block> doubts = late.TakeDoubts();
  for (const NodeIndex index : context.subnet.Switches()) {
    Node& node = context.subnet.node(index);
    const size_t capacity = node.switch_info.Get(kSwitchInfo.linear_fdb_cap);
    if (capacity < node.forwarding_table.size()) {
      context.faults.Add(absl::StrFormat("%s can forward only %d LIDs, and the subnet uses %d",
                                         context.subnet.Describe({index, 0}), capacity,
                                         node.forwarding_table.size()));
      node.forwarding_table.resize(capacity);
    }
    const Node* old = FindUntouchedSwitch(written, context.subnet, node);
    for (uint32_t number = 0; number < node.block_count(); ++number) {
      if (old == nullptr || number >= old->block_count() ||
          BlockOf(*old, number) != BlockOf(node, number) ||
          std::ranges::binary_search(old->unconfirmed_blocks, number) ||
          std::ranges::binary_search(doubts, LateWrites::Block(node.guid(), number))) {
        node.unconfirmed_blocks.push_back(number);
      }
    }
  }
}

std::unique_ptr<Job> MakeTopWriter(const SweepContext& context) {
  return std::make_unique<TopWriter>(context);
}

std::unique_ptr<Job> MakeBlockWriter(const SweepContext& context, Subnet* published,
                                     LateWrites& late) {
  return std::make_unique<BlockWriter>(context, published, late);
}

std::unique_ptr<Job> MakeResetCheck(const SweepContext& context) {
  return std::make_unique<ResetCheck>(context);
}

}  // namespace weft::sm
