// The faults that the explorer writes into a scenario.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "scenarios/explore/draft.h"

namespace weft::scenarios {

class Disturbances {
 public:
  enum class Severity : uint8_t {
    kLossy,  // MADs and data are lost, delayed and duplicated.
    kAny,
  };

  // `draft` must outlive this.
  explicit Disturbances(Draft& draft, Severity severity = Severity::kAny);
  Disturbances(const Disturbances&) = delete;
  Disturbances& operator=(const Disturbances&) = delete;

  // Adds a fault, or undoes an earlier one.
  void AddOne();
  // Waits for some kind of MAD and strikes just after it, since a random moment seldom falls
  // inside a sweep or a handshake.
  void AddAimed();

 private:
  void OfferLosses(uint64_t drop_percent);
  void OfferBreakdowns();
  std::string AnyMatch();
  std::string AnyExtent();
  void AddRewrite();
  // Adds `line`, and keeps `undo` for later.
  void AddUndoable(const std::string& line, std::string undo);

  Draft& draft_;
  Repertoire faults_;
  std::vector<std::string> mad_types_;  // Those that this seed picks on.
  std::vector<std::string> undos_;
};

}  // namespace weft::scenarios
