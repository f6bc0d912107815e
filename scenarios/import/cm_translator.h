// Turns a recording's CM messages into lines. The peers' are sent as they were. Of our side's, each
// is expected; those that an application asks for get the call that does so, and the rest are left
// to the CM, which is what is being compared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "scenarios/import/cm_fields.h"
#include "scenarios/import/cm_timeline.h"
#include "scenarios/import/script.h"

namespace weft::scenarios {

class CmTranslator {
 public:
  // `script` must outlive this.
  explicit CmTranslator(Script& script);

  // Writes the steps that belong at this place. Call it for every MAD of the recording, in order.
  void TakeTurn(const ReportedMad& reported);
  void Finish();

  // For the `sm start` of our side.
  std::string SmOptions() const;
  // The lines that must set up its CM before all others. Call it after Finish.
  std::string SetupLines() const;

 private:
  struct Listener {
    std::string name;
    uint64_t requests = 0;
  };
  struct Id {
    std::string name;                  // As calls name it.
    std::string label;                 // As references begin.
    const ReportedMad* req = nullptr;  // The peer's, which made it.
    bool is_introduced = false;        // Whether references to its comm ID exist.
    uint64_t attempts = 0;
    std::map<cm::Message, uint64_t> sent;
  };

  void Write(const CmStep& step);
  void ApplyOptions(const cm::Options& wanted);
  void WriteArrival(const CmStep& step);
  void WriteCall(const CmStep& step);
  void WriteRetry(const CmStep& step);
  void ExpectPromptly(const CmStep& step, const std::string& more_fields = "");
  bool MayChangePlaces(const CmStep& retry) const;

  Script& script_;
  const uint8_t packet_life_time_;
  const CmTimeline timeline_;
  size_t next_step_ = 0;
  CmFields fields_;
  cm::Options options_;  // As the lines so far have set them.
  std::map<ServiceId, Listener> listeners_;
  std::set<CommId> requesters_;  // The peers' IDs whose requests have made one of ours.
  std::vector<Id> ids_;
  uint64_t names_ = 0;
  uint64_t expected_ = 0;
  std::optional<Duration> last_expected_;  // When our side sent the last message that has a line.
};

}  // namespace weft::scenarios
