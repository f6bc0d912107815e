#include "sm/routing/ranking.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"

namespace weft::sm::routing {
namespace {

constexpr uint32_t kUnranked = UINT32_MAX;

// Fills in the distance from the nearest of `queue`, for all that they reach.
void MeasureFrom(std::vector<SwitchIndex> queue, const Channels& channels,
                 std::vector<uint32_t>& distances) {
  for (const SwitchIndex start : queue) distances[start] = 0;
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const Channel& channel : channels.From(queue[next])) {
      if (distances[channel.to] != kUnranked) continue;
      distances[channel.to] = distances[channel.from] + 1;
      queue.push_back(channel.to);
    }
  }
}

// A few hosts do not make a leaf: spines may have management nodes, and some switches show a
// built-in adapter.
std::vector<SwitchIndex> FindLeaves(const Channels& channels) {
  uint32_t built_in = UINT32_MAX;
  for (SwitchIndex at = 0; at < channels.switch_count(); ++at) {
    built_in = std::min(built_in, channels.hosts(at));
  }
  std::vector<SwitchIndex> leaves;
  for (SwitchIndex at = 0; at < channels.switch_count(); ++at) {
    const auto has_more = [&](const Channel& c) {
      return channels.hosts(c.to) > channels.hosts(at);
    };
    if (channels.hosts(at) > built_in && std::ranges::none_of(channels.From(at), has_more)) {
      leaves.push_back(at);
    }
  }
  return leaves;
}

std::vector<SwitchIndex> NeighboursOf(const Channels& channels, SwitchIndex at) {
  std::vector<SwitchIndex> neighbours;
  for (const Channel& channel : channels.From(at)) neighbours.push_back(channel.to);
  std::ranges::sort(neighbours);
  neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
  return neighbours;
}

// A switch that is cabled like a leaf is one too. Otherwise the ranking, and routes with it, would
// change when all the hosts of a rack are switched off.
std::vector<SwitchIndex> WithEmptyLeaves(const Channels& channels,
                                         absl::Span<const SwitchIndex> leaves) {
  std::set<std::vector<SwitchIndex>> cablings;
  for (const SwitchIndex leaf : leaves) cablings.insert(NeighboursOf(channels, leaf));
  std::vector<SwitchIndex> all;
  for (SwitchIndex at = 0; at < channels.switch_count(); ++at) {
    if (cablings.contains(NeighboursOf(channels, at))) all.push_back(at);
  }
  return all;
}

class TreeRanker {
 public:
  TreeRanker(const Channels& channels, const Levels& levels)
      : channels_(channels),
        levels_(levels),
        ranks_(levels.size(), kUnranked),
        met_(levels.size()) {}

  Ranking Rank(SwitchIndex pivot) && {
    RankPartOf(pivot);
    for (SwitchIndex at = 0; at < ranks_.size(); ++at) RankPartOf(at);
    return std::move(ranks_);
  }

 private:
  void RankPartOf(SwitchIndex start) {
    RankWithAncestors(start);
    while (!frontier_.empty()) {
      const SwitchIndex highest = std::get<2>(frontier_.top());
      frontier_.pop();
      RankWithAncestors(highest);
    }
  }

  // An ancestor that waited would come below several of its children, and no route could cross it.
  void RankWithAncestors(SwitchIndex start) {
    if (ranks_[start] != kUnranked) return;
    ranks_[start] = next_rank_++;
    climb_.assign(1, start);
    for (size_t next = 0; next < climb_.size(); ++next) {
      for (const Channel& channel : channels_.From(climb_[next])) {
        if (ranks_[channel.to] != kUnranked) continue;
        if (levels_[channel.to] > levels_[channel.from]) {
          ranks_[channel.to] = next_rank_++;
          climb_.push_back(channel.to);
        } else if (!met_[channel.to]) {
          met_[channel.to] = true;
          frontier_.emplace(levels_[channel.to], --urgency_, channel.to);
        }
      }
    }
  }

  const Channels& channels_;
  const Levels& levels_;
  Ranking ranks_;
  uint32_t next_rank_ = 0;
  std::vector<SwitchIndex> climb_;
  // The neighbours of ranked switches: highest level first, and then first met.
  std::priority_queue<std::tuple<uint32_t, uint32_t, SwitchIndex>> frontier_;
  std::vector<bool> met_;
  uint32_t urgency_ = UINT32_MAX;
};

}  // namespace

std::vector<SwitchIndex> SwitchesByGuid(const Graph& graph) {
  std::vector<SwitchIndex> order(graph.switches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](SwitchIndex at) { return graph.switches[at].guid; });
  return order;
}

absl::StatusOr<Levels> FindTreeLevels(const Graph& graph, const Channels& channels) {
  std::vector<SwitchIndex> leaves = WithEmptyLeaves(channels, FindLeaves(channels));
  if (leaves.empty() && channels.size() != 0) {
    return absl::FailedPreconditionError("not a fat tree: all switches have equally many hosts");
  }
  Levels levels(channels.switch_count(), kUnranked);
  MeasureFrom(std::move(leaves), channels, levels);
  for (ChannelId id = 0; id < channels.size(); ++id) {
    const Channel& channel = channels[id];
    if (levels[channel.from] == kUnranked || levels[channel.from] != levels[channel.to]) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "not a fat tree: a cable joins ", FormatGuid(graph.switches[channel.from].guid), " and ",
        FormatGuid(graph.switches[channel.to].guid), ", which are on one level"));
  }
  std::ranges::replace(levels, kUnranked, 0U);
  return levels;
}

absl::StatusOr<Levels> LevelsBelow(absl::Span<const Guid> roots, const Graph& graph,
                                   const Channels& channels) {
  std::vector<SwitchIndex> found;
  for (SwitchIndex at = 0; at < graph.switches.size(); ++at) {
    if (std::ranges::find(roots, graph.switches[at].guid) != roots.end()) found.push_back(at);
  }
  if (found.empty()) return absl::FailedPreconditionError("no switch has one of the root GUIDs");
  Levels levels(channels.switch_count(), kUnranked);
  MeasureFrom(std::move(found), channels, levels);
  std::ranges::replace(levels, kUnranked, 0U);
  const uint32_t depth = std::ranges::max(levels);
  for (uint32_t& level : levels) level = depth - level;
  return levels;
}

Ranking RankByDistance(const Channels& channels, absl::Span<const SwitchIndex> by_guid,
                       SwitchIndex root) {
  std::vector<uint32_t> distances(by_guid.size(), kUnranked);
  MeasureFrom({root}, channels, distances);
  for (const SwitchIndex at : by_guid) {
    if (distances[at] == kUnranked) MeasureFrom({at}, channels, distances);
  }
  std::vector<SwitchIndex> order(by_guid.begin(), by_guid.end());
  std::ranges::stable_sort(order, {}, [&](SwitchIndex at) { return distances[at]; });
  Ranking ranks(order.size());
  for (uint32_t place = 0; place < order.size(); ++place) ranks[order[place]] = place;
  return ranks;
}

Ranking RankByAdjacency(const Channels& channels, absl::Span<const SwitchIndex> by_guid,
                        SwitchIndex root) {
  Ranking ranks(by_guid.size(), kUnranked);
  std::vector<uint32_t> cables(by_guid.size());
  // The most cables first, and then the last met.
  std::priority_queue<std::tuple<uint32_t, uint32_t, SwitchIndex>> waiting;
  uint32_t meeting = 0;
  for (auto at = by_guid.rbegin(); at != by_guid.rend(); ++at) waiting.emplace(0, meeting++, *at);
  waiting.emplace(0, meeting++, root);
  for (uint32_t place = 0; place < ranks.size();) {
    const SwitchIndex next = std::get<2>(waiting.top());
    waiting.pop();
    if (ranks[next] != kUnranked) continue;
    ranks[next] = place++;
    for (const Channel& channel : channels.From(next)) {
      waiting.emplace(++cables[channel.to], meeting++, channel.to);
    }
  }
  return ranks;
}

Ranking RankTree(const Channels& channels, const Levels& levels, SwitchIndex pivot) {
  return TreeRanker(channels, levels).Rank(pivot);
}

}  // namespace weft::sm::routing
