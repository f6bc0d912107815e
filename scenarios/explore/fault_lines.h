// The pieces from which the explorer writes its fault lines, whether it aims them or not.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

enum class FaultRange : uint8_t {
  kLossy,  // MADs and data are lost, delayed and duplicated.
  kAny,
};

// Returns how often a fault fires, as " count=4", or "" for once.
std::string AnyCount(Draft& draft);

// Returns a `rewrite` of MADs of `type` that satisfy `conditions`, such as " from=host1", with its
// count. The result is empty if no fair change to such a MAD exists.
std::string AnyRewrite(Draft& draft, const std::string& type, const std::string& conditions);

// A fault that strikes a node or a cable. In both lines, $0 stands for the victim.
struct Breakdown {
  enum class Victim : uint8_t { kCable, kTwoCables, kNode, kHost, kSmNode };
  enum class Loss : uint8_t {
    kNone,
    kSoftware,  // The node's software is gone, but the node can take new software.
    kNode,      // Nothing can be started on the node until the fault is undone.
  };

  uint64_t percent;  // How many seeds in a hundred use it.
  Victim victim;
  const char* line;
  const char* undo = "";
  Loss loss = Loss::kNone;
};

inline constexpr auto kBreakdowns = std::to_array<Breakdown>({
    {15, Breakdown::Victim::kTwoCables, "recable $0"},
    {5, Breakdown::Victim::kCable, "babble $0 every=300ms", "heal"},
    {10, Breakdown::Victim::kCable, "drop *.* link=$0 count=200 chance=20% optional=1"},
    {5, Breakdown::Victim::kCable, "drop data link=$0 count=4 optional=1"},
    {40, Breakdown::Victim::kCable, "link down $0", "link up $0"},
    {10, Breakdown::Victim::kHost, "remove device on=$0 optional=1", "reboot $0",
     Breakdown::Loss::kNode},
    {30, Breakdown::Victim::kNode, "reboot $0", "", Breakdown::Loss::kSoftware},
    {10, Breakdown::Victim::kNode, "poweroff $0", "reboot $0", Breakdown::Loss::kNode},
    {15, Breakdown::Victim::kNode, "mute $0", "heal"},
    {30, Breakdown::Victim::kHost, "pause $0 optional=1", "resume $0 optional=1"},
    {13, Breakdown::Victim::kSmNode, "sm stop on=$0 optional=1", "sm restart on=$0 optional=1"},
    {13, Breakdown::Victim::kSmNode, "sm kill on=$0 optional=1", "sm restart on=$0 optional=1"},
});

// Returns `pattern`, a line of a Breakdown, for that victim.
std::string LineFor(const char* pattern, const std::string& victim);

}  // namespace weft::scenarios
