#include "traces/analysis/chain.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace weft::traces {
namespace {

constexpr size_t kMostChainLines = 32;
// Up to so many lines that read the same are all shown.
constexpr size_t kMostUnfolded = 3;

Chain FoldRepeats(Chain chain) {
  struct Tally {
    size_t all = 0;
    size_t seen = 0;
  };
  std::map<std::pair<std::string, std::string>, Tally> tallies;
  for (const ChainLine& line : chain) ++tallies[{line.where, line.what}].all;
  Chain folded;
  size_t run = 0;
  for (ChainLine& line : chain) {
    Tally& tally = tallies[{line.where, line.what}];
    ++tally.seen;
    if (tally.all > kMostUnfolded && tally.seen != 1 && tally.seen != tally.all) {
      if (run++ == 0)
        folded.push_back({.time = line.time, .where = "...", .weight = ChainLine::Weight::kMishap});
      folded.back().what =
          run == 1 ? "1 line as above"
                   : absl::StrCat(run, " lines as above, until ", FormatTime(line.time));
      continue;
    }
    run = 0;
    if (tally.all > kMostUnfolded && tally.seen == tally.all)
      absl::StrAppend(&line.what, "  (", tally.all, " times in all)");
    folded.push_back(std::move(line));
  }
  return folded;
}

}  // namespace

Chain Shorten(Chain chain) {
  using Weight = ChainLine::Weight;
  chain = FoldRepeats(std::move(chain));
  if (chain.size() <= kMostChainLines) return chain;
  const size_t left_out = chain.size() - kMostChainLines;
  const Time start = chain.front().time;
  size_t excess = left_out;
  for (const Weight weight : {Weight::kStep, Weight::kMishap, Weight::kEssential}) {
    std::erase_if(chain, [&](const ChainLine& line) {
      if (excess == 0 || line.weight != weight) return false;
      --excess;
      return true;
    });
  }
  chain.insert(chain.begin(), {.time = start,
                               .where = "...",
                               .what = absl::StrCat(left_out, " lesser steps are left out")});
  return chain;
}

std::vector<std::string> FormatChain(const Chain& chain) {
  size_t width = 0;
  for (const ChainLine& line : chain) width = std::max(width, line.where.size());
  std::vector<std::string> text;
  text.reserve(chain.size());
  for (const ChainLine& line : chain) {
    text.push_back(
        absl::StrFormat("%11s  %-*s  %s", FormatTime(line.time), width, line.where, line.what));
  }
  return text;
}

}  // namespace weft::traces
