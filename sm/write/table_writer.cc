#include "sm/write/table_writer.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sm/smp/port_job.h"

namespace weft::sm {
namespace {

using mad::kSwitchInfo;
using Block = mad::LinearForwardingTable;

// After this many failures, the rest of a switch's table waits for the next sweep.
constexpr size_t kMostFailedBlocks = 4;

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
    if (wanted == node.switch_info) return;
    // A change of a link stays for the next sweep to find.
    wanted.Set(kSwitchInfo.port_state_change, false);
    context().smps.Set(subnet().PathTo(ref), 0, wanted, [this, ref, top](const auto& answer) {
      Node& written = subnet().node(ref.node);
      // This Set hides a reset that came before it, but for the links that the reset took down.
      if (!answer.ok() || answer->Get(kSwitchInfo.port_state_change)) {
        WriteLedger::NotePossibleReset(written);
      }
      if (!answer.ok()) {
        context().Fail(ref, "Set(SwitchInfo)", answer.status());
      } else if (answer->Get(kSwitchInfo.linear_fdb_top) != top) {
        context().Fail(ref, "Set(SwitchInfo)", absl::DataLossError("it was not taken"));
      } else {
        written.switch_info = *answer;
      }
    });
  }
};

// The switches take turns, a block each. Their SMAs then work side by side, and the routes to one
// LID change everywhere at about the same time.
class BlockWriter final : public Job {
 public:
  BlockWriter(const SweepContext& context, Subnet* published, WriteLedger& ledger)
      : context_(context), published_(published), ledger_(ledger) {
    for (const NodeIndex index : context.subnet.Switches()) {
      std::vector<uint32_t>& blocks = context.subnet.node(index).unconfirmed_blocks;
      if (!blocks.empty()) turns_.push_back({index, std::exchange(blocks, {})});
    }
  }

  bool Advance() override {
    if (turns_.empty()) return false;
    Turn turn = std::move(turns_.front());
    turns_.pop_front();
    Write(turn.node, turn.blocks[turn.next++]);
    if (turn.next < turn.blocks.size()) turns_.push_back(std::move(turn));
    return true;
  }

  void Finish() override {
    for (const NodeIndex index : context_.subnet.Switches()) {
      std::ranges::sort(context_.subnet.node(index).unconfirmed_blocks);
    }
  }

 private:
  struct Turn {
    NodeIndex node;
    std::vector<uint32_t> blocks;
    size_t next = 0;
  };

  void Write(NodeIndex index, uint32_t number) {
    Node& node = context_.subnet.node(index);
    if (node.unconfirmed_blocks.size() >= kMostFailedBlocks) {
      node.unconfirmed_blocks.push_back(number);
      return;
    }
    const Time repeated_at = ledger_.now() + context_.options.smp_retry.timeout;
    context_.smps.Set(node.ports[0].path, number, BlockOf(node, number),
                      [this, &node, index, number, repeated_at](const auto& echo) {
                        ledger_.NoteBlockSet(node, number, ledger_.now() >= repeated_at);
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
  WriteLedger& ledger_;
  std::deque<Turn> turns_;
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
      } else if (info->Get(top) == Lid() && !node.forwarding_table.empty()) {
        // The Set of its SwitchInfo has failed, so none of its table is in force.
        context().faults.Add(absl::StrCat(subnet().Describe(ref), " forwards no LID yet"));
      } else {
        if (info->Get(kSwitchInfo.port_state_change)) {
          context().faults.Add(
              absl::StrCat("a link of ", subnet().Describe(ref), " changed during the sweep"));
        }
        return;
      }
      for (Port& port : node.ports) port.hold_in_armed = true;
    });
  }
};

}  // namespace

void FitTablesToSwitches(const SweepContext& context) {
  for (const NodeIndex index : context.subnet.Switches()) {
    Node& node = context.subnet.node(index);
    const size_t capacity = node.switch_info.Get(kSwitchInfo.linear_fdb_cap);
    if (capacity < node.forwarding_table.size()) {
      context.faults.Add(absl::StrFormat("%s can forward only %d LIDs, and the subnet uses %d",
                                         context.subnet.Describe({index, 0}), capacity,
                                         node.forwarding_table.size()));
      node.forwarding_table.resize(capacity);
    }
  }
}

std::unique_ptr<Job> MakeTopWriter(const SweepContext& context) {
  return std::make_unique<TopWriter>(context);
}

std::unique_ptr<Job> MakeBlockWriter(const SweepContext& context, Subnet* published,
                                     WriteLedger& ledger) {
  return std::make_unique<BlockWriter>(context, published, ledger);
}

std::unique_ptr<Job> MakeResetCheck(const SweepContext& context) {
  return std::make_unique<ResetCheck>(context);
}

}  // namespace weft::sm
