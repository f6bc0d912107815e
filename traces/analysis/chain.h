// A chain of causes as a person reads it. traces/page/details.js folds repeats in the same way.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mad/events.h"

namespace weft::traces {

struct ChainLine {
  // Which lines a long chain loses first.
  enum class Weight : uint8_t { kStep, kMishap, kEssential };

  mad::EventId event;  // 0 for a line that stands for several.
  Time time;
  std::string where;
  std::string what;
  Weight weight = Weight::kStep;
};

// Oldest first.
using Chain = std::vector<ChainLine>;

// Of lines that read the same, keeps the first and the last in their places, and counts those in
// between. Then it leaves out the least weighty and oldest lines of what is still too long.
Chain Shorten(Chain chain);

// In columns.
std::vector<std::string> FormatChain(const Chain& chain);

}  // namespace weft::traces
