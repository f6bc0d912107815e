// The faults that the explorer writes into a scenario that has not been run yet.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scenarios/explore/draft.h"
#include "scenarios/explore/fault_lines.h"

namespace weft::scenarios {

class Disturbances {
 public:
  // `draft` must outlive this.
  explicit Disturbances(Draft& draft, FaultRange range = FaultRange::kAny);
  Disturbances(const Disturbances&) = delete;
  Disturbances& operator=(const Disturbances&) = delete;

  // Adds a fault, or undoes an earlier one.
  void AddOne();
  // Waits for some kind of MAD and strikes just after it, since a random moment seldom falls
  // inside a sweep or a handshake.
  void AddAimed();
  // Undoes all faults so far.
  void AddRestore();

  // The nodes that can send or receive a type of MAD.
  enum class NodeRole : uint8_t { kHost, kSm, kSwitch, kAnyNode };
  struct MadKind {
    const char* type;
    NodeRole from = NodeRole::kHost;
    NodeRole to = NodeRole::kHost;
  };

 private:
  void OfferLosses(uint64_t drop_percent);
  void OfferBreakdowns();
  const std::string& AnyOf(NodeRole role);
  std::string AnyVictim(Breakdown::Victim victim);
  std::string AnyMatch();
  std::string AnyDataMatch();
  std::string AnySkip();
  std::string AnyExtent();
  void AddRewrite();

  Draft& draft_;
  Repertoire faults_;
  std::vector<MadKind> mad_kinds_;  // Those that this seed picks on.
  std::vector<std::string> undos_;
};

}  // namespace weft::scenarios
