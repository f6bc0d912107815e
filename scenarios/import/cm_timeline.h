// Works out what happened at our side's CM: which of the peers' messages arrived and when, and
// which of our side's messages an application asked for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cm/connection_manager.h"
#include "scenarios/import/report.h"

namespace weft::scenarios {

struct CmStep {
  enum class Kind : uint8_t {
    kArrival,      // A peer's message arrives.
    kLoss,         // A peer's message is sent, and never arrives.
    kCall,         // The application makes our CM send a message.
    kReply,        // Our CM answers the message that has just arrived.
    kRetry,        // Our CM repeats a message.
    kUnexplained,  // Our side sent a message that our CM would not.
    kEstablish,    // Data establishes a connection whose RTU has not come.
    kDestroy,      // The application destroys an ID, which sends nothing.
  };

  Kind kind = Kind::kArrival;
  // The recorded MAD in whose turn the step is taken. It never falls from one step to the next.
  const ReportedMad* turn = nullptr;
  Duration time{};
  const ReportedMad* message = nullptr;  // Null for kEstablish and kDestroy.
  // Our side's ID, where one is concerned. They are numbered in the order of their birth.
  std::optional<size_t> id;
  const ReportedMad* refusal = nullptr;  // With which our CM turns away a request that arrives.
  Duration interval{};                   // Before a retry.
  cm::Options options;                   // Our CM's at this step.
};

struct CmTimeline {
  std::vector<CmStep> steps;
  // Replies of our CM that the recording may have ended too soon to hold.
  uint64_t replies_after_end = 0;
};

// `ours` is the party that our CM plays. The steps point into `report`, which gets a note of each
// inference, and of each place at which our CM will not do as the recorded one did.
CmTimeline ReconstructCm(Report& report, size_t ours, uint8_t packet_life_time);

}  // namespace weft::scenarios
