#include "sm/routing/route_matrix.h"

#include <algorithm>
#include <array>

#include "mad/wire/smp_attributes.h"

namespace weft::sm::routing {

RouteMatrix::RouteMatrix(const Graph& graph, const Channels& channels)
    : graph_(&graph),
      channels_(&channels),
      width_(graph.switches.size()),
      lids_(graph.top_lid.value() + 1),
      slots_(width_ * lids_, LidRoutes::kNone) {}

template <typename Visit>
void RouteMatrix::ForEachTile(Visit visit) const {
  constexpr size_t kLidsPerTile = 256;
  for (size_t first = 0; first < lids_; first += kLidsPerTile) {
    const size_t end = std::min(first + kLidsPerTile, lids_);
    for (SwitchIndex at = 0; at < width_; ++at) visit(at, first, end);
  }
}

bool RouteMatrix::LoadPrevious() {
  bool any = false;
  ForEachTile([&](SwitchIndex at, size_t first, size_t end) {
    const absl::Span<const PortNumber> table = graph_->switches[at].previous_table;
    if (first >= table.size()) return;
    any = true;
    std::array<uint8_t, 256> slot_of;
    slot_of.fill(LidRoutes::kNone);
    for (uint8_t slot = 0; const Channel& channel : channels_->From(at)) {
      slot_of[channel.port] = slot++;
    }
    end = std::min(end, table.size());
    for (size_t lid = first; lid < end; ++lid) slots_[lid * width_ + at] = slot_of[table[lid]];
  });
  return any;
}

std::vector<std::vector<PortNumber>> RouteMatrix::Tables() const {
  std::vector<bool> in_use(lids_);
  for (const Switch& node : graph_->switches) {
    for (const Destination& destination : node.destinations) in_use[destination.lid.value()] = true;
  }
  std::vector<std::vector<PortNumber>> tables(width_, std::vector(lids_, mad::kNoRoute));
  ForEachTile([&](SwitchIndex at, size_t first, size_t end) {
    const absl::Span<const Channel> exits = channels_->From(at);
    PortNumber* table = tables[at].data();
    for (size_t lid = first; lid < end; ++lid) {
      const uint8_t slot = slots_[lid * width_ + at];
      if (slot != LidRoutes::kNone && in_use[lid]) table[lid] = exits[slot].port;
    }
  });
  for (SwitchIndex at = 0; at < width_; ++at) {
    for (const Destination& own : graph_->switches[at].destinations) {
      tables[at][own.lid.value()] = own.port;
    }
  }
  return tables;
}

}  // namespace weft::sm::routing
